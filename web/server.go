package web

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/errand/errand"
)

// DefaultAddress is on loopback.
const DefaultAddress = "127.0.0.1:7411"

// Server serves the handler by itself.
type Server struct {
	Options
	Listen    string // by default [DefaultAddress]
	Cert, Key string // PEM files, for HTTPS
	// Patience is how long a client may take to send its headers. It has six times that for a whole
	// request, and for reading the answer. The default is 10 s.
	Patience time.Duration
	Log      *slog.Logger
}

// Check returns what is wrong with the settings.
func (s Server) Check() error {
	host, _, err := net.SplitHostPort(cmp.Or(s.Listen, DefaultAddress))
	switch {
	case err != nil:
		return fmt.Errorf("the address %.60q cannot be read; write it like %s or :7411", s.Listen, DefaultAddress)
	case (s.Cert == "") != (s.Key == ""):
		return errors.New("HTTPS needs both a certificate and its key")
	case s.Token+s.ReadToken+s.PushToken == "" && s.Authorize == nil && (!isLoopback(host) || s.Hosts != nil):
		return fmt.Errorf("other machines could reach %s, so it needs a token or password", cmp.Or(s.Listen, DefaultAddress))
	}
	if _, err := tls.LoadX509KeyPair(s.Cert, s.Key); s.Cert != "" && err != nil {
		return fmt.Errorf("the certificate and its key: %w", err)
	}
	seen := map[string]bool{}
	for _, token := range []string{s.Token, s.ReadToken, s.PushToken} {
		if token != "" && (len(token) < 8 || seen[token]) {
			return errors.New("each token or password needs at least 8 characters, and must differ from the others")
		}
		seen[token] = true
	}
	return nil
}

// Serve answers requests until ctx ends.
func (s Server) Serve(ctx context.Context, c *errand.Client) error {
	if err := s.Check(); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", cmp.Or(s.Listen, DefaultAddress))
	if err != nil {
		return err
	}
	log, patience, site := cmp.Or(s.Log, slog.Default()), cmp.Or(s.Patience, 10*time.Second), newSite(c, s.Options)
	site.closing, site.patience = ctx, 6*patience
	server := &http.Server{
		Handler: site.guard(), ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelDebug), MaxHeaderBytes: 64 << 10,
		ReadHeaderTimeout: patience, ReadTimeout: 6 * patience, WriteTimeout: 12 * patience, IdleTimeout: 12 * patience,
	}
	served := make(chan error, 1)
	go func() {
		if s.Cert != "" {
			served <- server.ServeTLS(listener, s.Cert, s.Key)
		} else {
			served <- server.Serve(listener)
		}
	}()
	log.Info("the dashboard is at " + map[bool]string{false: "http", true: "https"}[s.Cert != ""] + "://" + listener.Addr().String())
	site.warmUp(ctx)
	select {
	case err = <-served:
		_ = listener.Close() // a bad certificate leaves it open
		return err
	case <-ctx.Done():
	}
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	if server.Shutdown(last) != nil {
		err = server.Close()
	}
	if ended := <-served; !errors.Is(ended, http.ErrServerClosed) {
		err = ended
	}
	return err
}
