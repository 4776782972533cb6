package pgtest

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
)

// home is a server's temporary folder, with a shell that waits for its input to
// end, then stops the server and removes the folder. The input also ends when this
// process panics or is killed.
type home struct {
	dir      string
	owner    account
	janitor  *exec.Cmd
	lifeline io.Closer
}

// newHome takes the shell command that stops the server, with arg as $1.
func newHome(stop, arg string) (*home, error) {
	owner, err := serverAccount()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "saferetry-pgtest-")
	if err != nil {
		return nil, err
	}
	h := &home{dir: dir, owner: owner}
	h.janitor = h.command("/bin/sh", "-c", `read _; { `+stop+`; } >/dev/null 2>&1; exec 2>&-; cd / && rm -rf "$2"`, "sh", arg, dir)
	h.janitor.Stderr = os.Stderr // "go test" waits for whoever holds this, so it ends after the server
	if h.lifeline, err = h.janitor.StdinPipe(); err == nil {
		if err = owner.own(dir); err == nil {
			err = h.janitor.Start()
		}
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	return h, nil
}

func (h *home) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = h.dir, []string{"PATH=" + os.Getenv("PATH"), "LC_ALL=C"}, h.owner.attributes()
	return cmd
}

func (h *home) run(program string, args ...string) error {
	output, err := h.command(program, args...).CombinedOutput()
	if err != nil {
		log, _ := os.ReadFile(filepath.Join(h.dir, "log"))
		return fmt.Errorf("%s %s: %w\n%s%s", program, args[0], err, output, log[max(0, len(log)-2000):])
	}
	return nil
}

func (h *home) write(name, content string) error {
	path := filepath.Join(h.dir, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		return err
	}
	return h.owner.own(path)
}

func (h *home) close() error {
	h.lifeline.Close()
	return h.janitor.Wait()
}

// onFreePort calls listen with free ports until one works. They lie below the
// range of outgoing connections, so none is taken while a server is down.
func onFreePort(listen func(port int) error) (port int, err error) {
	for range 5 {
		port = 15000 + rand.N(15000)
		var probe net.Listener
		if probe, err = net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port)); err != nil {
			continue
		}
		probe.Close()
		if err = listen(port); err == nil {
			break
		}
	}
	return port, err
}
