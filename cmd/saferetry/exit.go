package main

import "fmt"

// The exit codes. Scripts depend on them, so they never change.
const (
	exitOK        = 0
	exitFault     = 1
	exitUsage     = 2
	exitAttention = 3
	exitNotFound  = 4
	exitRefused   = 5
	exitLookAgain = 6
	exitFailed    = 7
	exitPending   = 8
	exitUnknown   = 9
)

const exitCodeHelp = `Exit codes:
  0  done; for status, all is well; for resume, it happened
  1  a fault: the store is missing, out of reach or damaged, or the secret is wrong
  2  the command line or the environment is wrong or incomplete
  3  status: something needs attention; purge, reseal: records were left over
  4  no such operation
  5  refused, by you or as unsafe
  6  resolve: too soon, or the operation changed; look again
  7  resume: it did not happen
  8  resume: it is still open; resuming again is safe
  9  resume: it is unknown, and needs resolve`

// exitError ends the command with a code. err is nil if the output says it all.
type exitError struct {
	code int
	err  error
}

func fail(code int, format string, args ...any) error {
	return &exitError{code, fmt.Errorf(format, args...)}
}

func (e *exitError) Error() string {
	if e.err == nil {
		return fmt.Sprint("exit code ", e.code)
	}
	return e.err.Error()
}
