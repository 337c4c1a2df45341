package cache

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"syscall"

	"github.com/containerd/containerd/v2/core/remotes/docker"
	remoteerrors "github.com/containerd/containerd/v2/core/remotes/errors"
	"github.com/containerd/errdefs"

	"raftup.dev/raftup/internal/base/printable"
)

// Every error of Cache.Open that comes from a registry matches one of these.
var (
	ErrNotFound    = errors.New("not found")
	ErrDenied      = errors.New("access denied")
	ErrUnavailable = errors.New("request failed")
)

// tryEach calls attempt for each endpoint until one succeeds. The last, the
// registry itself, decides what kind of failure it was.
func (c *Cache) tryEach(ctx context.Context, endpoints []endpoint, request Request, attempt func(*session) error) error {
	var mirrors strings.Builder
	for i, from := range endpoints {
		err := c.tryCredentials(ctx, from, request, attempt)
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case i == len(endpoints)-1:
			return fmt.Errorf("%s: %w%s%s", from.host(), err, mirrors.String(), advice(err, from))
		}
		fmt.Fprintf(&mirrors, " (mirror %s: %v)", from.host(), err)
	}
	return ErrUnavailable
}

// tryCredentials asks anonymously first, since only that shows that content is
// public, then with the pod's credentials, then with the user's.
func (c *Cache) tryCredentials(ctx context.Context, from endpoint, request Request, attempt func(*session) error) error {
	try := func(credentials Credentials) error {
		s, err := c.session(sessionKey{from, request.Name.Name(), credentials})
		if err != nil {
			return err
		}
		return attempt(s)
	}
	err := try(Credentials{})
	if credentialsMayHelp(err) && request.Credentials != (Credentials{}) {
		err = try(request.Credentials)
	}
	if !credentialsMayHelp(err) || c.config.Login == nil {
		return err
	}
	own, loginErr := c.config.Login(ctx, from.host())
	if loginErr != nil {
		return fmt.Errorf("%w (%s)", err, loginErr.Error())
	}
	if own == (Credentials{}) || own == request.Credentials {
		return err
	}
	return try(own)
}

// credentialsMayHelp includes "not found", behind which some registries hide
// private images, and rate limits, which are higher for those who log in.
func credentialsMayHelp(err error) bool {
	return errors.Is(err, ErrDenied) || errors.Is(err, ErrNotFound) || isStatus(err, http.StatusTooManyRequests)
}

func isStatus(err error, code int) bool {
	status, answered := errors.AsType[*statusError](err)
	return answered && status.code == code
}

func advice(err error, from endpoint) string {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case errors.Is(err, ErrDenied):
		return "; check the name, and if the image is private, use `docker login` or an imagePullSecret"
	case untrusted:
		return "; give the registry's CA in the cluster's configuration, or in " + dockerCertsDir + "/" + from.host() + "/ca.crt"
	case errors.Is(err, http.ErrSchemeMismatch):
		return "; set plainHTTP for this registry in the cluster's configuration"
	}
	return ""
}

// statusError is a registry's refusal.
type statusError struct {
	code int
	// words are the registry's own, if it gave a reason.
	words string
}

func (e *statusError) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("%v (%d %s): %s", e.Unwrap(), e.code, http.StatusText(e.code), e.words), ": ")
}

func (e *statusError) Unwrap() error {
	switch e.code {
	case http.StatusNotFound:
		return ErrNotFound
	case http.StatusUnauthorized, http.StatusForbidden:
		return ErrDenied
	}
	return ErrUnavailable
}

// classify sorts the errors of a request, and of its token service.
func classify(err error) error {
	if refusal, found := errors.AsType[*statusError](err); found {
		return refusal
	}
	status, answered := errors.AsType[remoteerrors.ErrUnexpectedStatus](err)
	switch {
	case answered:
		return refusalOf(status.StatusCode, status.Body)
	case errors.Is(err, docker.ErrInvalidAuthorization):
		return &statusError{code: http.StatusUnauthorized}
	case errdefs.IsNotFound(err):
		return &statusError{code: http.StatusNotFound}
	}
	if errno, isErrno := errors.AsType[syscall.Errno](err); isErrno {
		err = errno // The layers around it only repeat the address.
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}

// refusalOf takes the specification's list of errors for the reason, or else plain text, but no proxy's web page.
func refusalOf(code int, body []byte) *statusError {
	var reasons docker.Errors
	var words string
	if json.Unmarshal(body, &reasons) == nil && len(reasons) > 0 {
		words = reasons.Error()
	} else if strings.HasPrefix(http.DetectContentType(body), "text/plain") {
		words = strings.Join(strings.Fields(string(body)), " ")
	}
	return &statusError{code: code, words: printable.Brief(words, 500)}
}
