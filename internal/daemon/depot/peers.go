package depot

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"time"
)

const (
	// answerWithin is how long a depot may take to show that it is there.
	answerWithin = 2 * time.Second
	// silenceLimit is how long it may then send nothing.
	silenceLimit = 20 * time.Second
)

// Peers are the other depots. The zero value has none.
type Peers struct {
	// TLS holds the credentials of this node's agent.
	TLS func() (*tls.Config, error)
	// Addresses lists them, the keeper's first.
	Addresses func() []netip.AddrPort
}

// ask tries each in turn, until read accepts an answer.
func (p Peers) ask(ctx context.Context, path string, read func(io.Reader) error) error {
	err := errors.New("no other control plane has it")
	if p.Addresses == nil {
		return err
	}
	for _, address := range p.Addresses() {
		failure := p.askOne(ctx, address, path, read)
		if failure == nil {
			return nil
		}
		err = fmt.Errorf("%w; %s: %w", err, address.Addr(), failure)
	}
	return err
}

func (p Peers) askOne(ctx context.Context, address netip.AddrPort, path string, read func(io.Reader) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(silenceLimit, func() { cancel(fmt.Errorf("nothing has come for %s", silenceLimit)) })
	defer watchdog.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+address.String()+path, nil)
	if err != nil {
		return err
	}
	request.Header.Set(firsthandHeader, "true")
	credentials, err := p.TLS()
	if err != nil {
		return err
	}
	transport := &http.Transport{
		DialContext: (&net.Dialer{Timeout: answerWithin}).DialContext, TLSClientConfig: credentials, TLSHandshakeTimeout: answerWithin, DisableKeepAlives: true,
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	return read(io.TeeReader(response.Body, feeder{watchdog}))
}

// feeder puts a watchdog off at each write.
type feeder struct{ watchdog *time.Timer }

func (f feeder) Write(data []byte) (int, error) {
	f.watchdog.Reset(silenceLimit)
	return len(data), nil
}

// relay answers a request for something that only a peer has.
func (p Peers) relay(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get(firsthandHeader) != "" || p.ask(r.Context(), r.URL.Path, func(content io.Reader) error {
		if _, err := io.Copy(w, content); err != nil {
			panic(http.ErrAbortHandler) // Only that tells the caller that a part is missing.
		}
		return nil
	}) != nil {
		http.NotFound(w, r)
	}
}
