package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

const maxBody = 64 << 20

// errDropped stands for a connection that ends without a whole answer.
var errDropped = errors.New("sandbox: connection dropped")

// exchange is one request on its way to the provider and back, in memory or on a socket.
type exchange struct {
	request Request // never changes, so it is read without the lock
	fault   Fault
	logged  *Request // guarded by Provider.mu
}

// receive reads a request, chooses its fault and logs it.
func (p *Provider) receive(r *http.Request) (*exchange, error) {
	x := &exchange{request: Request{
		Time:   time.Now(),
		Method: r.Method,
		Path:   r.URL.EscapedPath(),
		Header: canonical(r.Header),
	}}
	request := &x.request
	if request.Method == "" {
		request.Method = http.MethodGet
	}
	if r.URL.RawQuery != "" {
		request.Query = r.URL.Query()
	}
	request.Key = request.Header.Get(keyHeader)
	request.Credential = p.contract.credential(request.Header)
	if r.Body != nil {
		body, err := io.ReadAll(io.LimitReader(r.Body, maxBody+1))
		if err != nil {
			return nil, fmt.Errorf("sandbox: reading the request body: %w", err)
		}
		request.Body = body
	}

	if len(request.Body) > maxBody {
		request.Body = nil
		x.fault = Gateway(http.StatusRequestEntityTooLarge, nil, "the sandbox takes request bodies of up to 64 MiB")
	} else {
		x.fault = p.pickFault(request)
	}
	logged := *request
	logged.Fault = x.fault
	x.logged = &logged

	p.mu.Lock()
	defer p.mu.Unlock()
	p.received++
	p.log = append(p.log, x.logged)
	p.trimLog()
	return x, nil
}

// canonical copies a header into the form in which a server would read it.
func canonical(header http.Header) http.Header {
	out := make(http.Header, len(header))
	for name, values := range header {
		for _, value := range values {
			out.Add(name, strings.Trim(value, " \t"))
		}
	}
	return out
}

func (p *Provider) pickFault(r *Request) Fault {
	p.mu.Lock()
	script, inject := &p.readScript, p.inject
	if r.IsWrite() {
		script = &p.writeScript
	}
	switch {
	case p.isClosed():
		p.mu.Unlock()
		return RefuseDial()
	case len(*script) > 0:
		fault := (*script)[0]
		*script = (*script)[1:]
		p.mu.Unlock()
		return fault
	}
	p.mu.Unlock()

	if inject != nil {
		if fault := inject(*r); fault.name != "" {
			return fault
		}
	}
	if !r.IsWrite() {
		return Pass()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.chaos.next()
}

// reply returns the answer for the client, or an error if it gets none. The
// caller cuts the body if the fault says so.
func (p *Provider) reply(ctx context.Context, x *exchange) (answer, error) {
	a, err := p.forward(ctx, x)
	switch {
	case err != nil:
		return answer{}, err
	case ctx.Err() != nil:
		return answer{}, context.Cause(ctx)
	case x.fault.wire == wireRefused, x.fault.wire == wireReset:
		return answer{}, errDropped
	case x.fault.wire == wireStalled:
		return answer{}, p.stall(ctx)
	case x.fault.wire == wireGateway:
		a = x.fault.gateway
	case a.status == 0: // the provider has not answered: it is late, or closed
		return answer{}, errDropped
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	x.logged.Status = a.status
	return a, nil
}

// forward hands the request to the provider, now, later or never.
func (p *Provider) forward(ctx context.Context, x *exchange) (answer, error) {
	switch {
	case x.fault.late:
		p.detach(func() {
			if p.sleep(x.fault.lateBy) {
				p.process(x)
			}
		})
		return answer{}, nil
	case x.fault.dropped:
		return answer{}, nil
	case x.fault.slow <= 0:
		return p.process(x), nil
	}

	done := make(chan answer, 1)
	p.detach(func() { done <- p.process(x) })
	select {
	case a := <-done:
		return a, nil
	case <-ctx.Done():
		return answer{}, context.Cause(ctx)
	case <-p.closed:
		return answer{}, errDropped
	}
}

// detach runs work apart from the client, where Wait and Close can await it.
func (p *Provider) detach(work func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.isClosed() {
		return
	}
	p.delayed++
	go func() {
		defer func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			if p.delayed--; p.delayed == 0 {
				p.idle.Broadcast()
			}
		}()
		work()
	}()
}

// sleep reports whether d passed before the provider was closed.
func (p *Provider) sleep(d time.Duration) bool {
	if d <= 0 {
		return true
	}
	select {
	case <-time.After(d):
		return true
	case <-p.closed:
		return false
	}
}

// stall blocks until the client gives up or the provider is closed, and says which.
func (p *Provider) stall(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-p.closed:
		return errDropped
	}
}

// cutsBody reports whether the client gets only the first half of the body.
func (x *exchange) cutsBody() bool {
	return x.fault.wire == wireBodyCut || x.fault.wire == wireBodyStalled
}
