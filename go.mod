module github.com/saferetry/saferetry

go 1.26.0
