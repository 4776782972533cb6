package sandbox

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"strconv"
	"time"
)

// ServeHTTP serves the provider over HTTP/1 or HTTP/2. It drops a connection,
// or an HTTP/2 stream, by panicking with [http.ErrAbortHandler].
func (p *Provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x, err := p.receive(r)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	a, err := p.reply(r.Context(), x)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(w.Header(), a.wireHeader())
	w.WriteHeader(a.status)

	// Write errors mean that the client has left, and there is nobody to tell.
	if !x.cutsBody() {
		_, _ = w.Write(a.body)
		return
	}
	_, _ = w.Write(a.body[:len(a.body)/2])
	_ = http.NewResponseController(w).Flush()
	if x.fault.wire == wireBodyStalled {
		_ = p.stall(r.Context())
	}
	panic(http.ErrAbortHandler)
}

// Listen serves the provider on 127.0.0.1 until [Provider.Close], and returns
// its base URL. Port 0 picks a free port.
func (p *Provider) Listen(port int) (string, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.isClosed() {
		return "", errors.New("sandbox: cannot listen: the provider is closed")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port))
	if err != nil {
		return "", fmt.Errorf("sandbox: %w", err)
	}
	server := &http.Server{Handler: p, ReadHeaderTimeout: time.Minute}
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		_ = server.Serve(listener) // ends with ErrServerClosed
	}()
	p.stopServers = append(p.stopServers, func() {
		server.Close()
		<-stopped
	})
	return "http://" + listener.Addr().String(), nil
}
