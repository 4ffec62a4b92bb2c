//go:build unix

package cli

import (
	"os"
	"os/signal"
	"syscall"
)

// onPause passes on the signals with which queue:work is paused and resumed, until stop is called.
func onPause(set func(paused bool)) (stop func()) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGUSR2, syscall.SIGCONT)
	go func() {
		for s := range signals {
			set(s == syscall.SIGUSR2)
		}
	}()
	return func() {
		signal.Stop(signals)
		close(signals)
	}
}
