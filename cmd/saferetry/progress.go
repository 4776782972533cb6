package main

import "time"

// progress returns a function that notes how far a long job is: after its first
// batch, and then once a second.
func (a *app) progress() func(string) {
	var last time.Time
	return func(text string) {
		if time.Since(last) >= time.Second {
			last = time.Now()
			a.notes.line("%s so far...", text)
		}
	}
}
