package main

import (
	"bufio"
	"context"
	"strings"

	"golang.org/x/term"
)

// canAsk fails if nobody is there to answer. A "yes" from a pipe does not count.
func (a *app) canAsk() error {
	if !term.IsTerminal(int(a.in.Fd())) {
		return fail(exitUsage, "there is no terminal to ask on, so nothing was changed: add --yes to go ahead without asking")
	}
	return nil
}

// confirm returns nil only if the operator types yes.
func (a *app) confirm(ctx context.Context, question string) error {
	a.notes.write(escape(question) + " Type yes to go ahead: ")
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(a.in).ReadString('\n') // no answer is a no
		answers <- answer
	}()
	select {
	case answer := <-answers:
		if strings.EqualFold(strings.TrimSpace(answer), "yes") {
			return nil
		}
	case <-ctx.Done():
		a.notes.line("")
	}
	return fail(exitRefused, "the answer was not yes, so nothing was changed")
}
