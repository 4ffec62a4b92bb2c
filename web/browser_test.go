// The browser's protocol is slow to compile, so these tests are built only where CI runs them.
//go:build linux && !race

package web_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/errand/errand"
	"github.com/errand/errand/internal/testenv"
	"github.com/errand/errand/store/memory"
	"github.com/errand/errand/web"
)

type browser struct {
	ctx context.Context
	t   *testing.T
}

// newBrowser fails the test on anything in the console, which has script errors, failed requests and what the policy blocks.
func newBrowser(t *testing.T) browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(testenv.Program(t, "chromium")), chromedp.DisableGPU,
		chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("accept-lang", "en"))
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	ctx, release := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	console, complaints := chromedp.Console(ctx), make(chan string)
	go func() {
		var all strings.Builder
		for message, err := range console {
			if err == nil {
				all.WriteString(message.Text + "\n")
			}
		}
		complaints <- all.String()
	}()
	t.Cleanup(func() {
		closeTab()
		release()
		cancel()
		testenv.Equal(t, "the console", <-complaints, "")
	})
	return browser{ctx, t}
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	must(b.t, chromedp.Do(b.ctx, steps...))
}

func (b browser) holds(expression string) {
	b.t.Helper()
	testenv.Eventually(b.t, expression, func() bool {
		yes, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("document.readyState === 'complete' && "+expression)) // it fails between two pages
		return yes
	})
}

func (b browser) sees(text string) {
	b.t.Helper()
	b.holds(fmt.Sprintf("document.body.innerText.includes(%q)", text))
}

// click takes the link or button with a label, inside what an XPath names.
func (b browser) click(within, label string) {
	b.t.Helper()
	b.do(chromedp.Click(fmt.Sprintf("//%s//*[self::a or self::button][normalize-space()=%q]", within, label)))
}

func TestOperatorRetriesAJobPausesAQueueAndRestartsALoop(t *testing.T) {
	t.Parallel()
	s, b := serve(t, testenv.Open(t, t.TempDir()+"/errand.db"), web.Options{Token: token}), newBrowser(t)
	var mended atomic.Bool
	var rounds atomic.Int64
	s.Add(errand.Request{Task: "double", Payload: []byte("21"), Queue: "mail", Tries: 1})
	s.Start(errand.Loop("write-back", time.Hour, func(context.Context) error { rounds.Add(1); return nil }),
		double.Handle(func(ctx context.Context, n int) error {
			if !mended.Load() {
				return errors.New("the gateway is down\nsince the morning")
			}
			return doubling(ctx, n)
		}))
	b.do(chromedp.Navigate(strings.Replace(s.url, "//", "//me:"+token+"@", 1) + "/"))
	b.sees("Jobs that have failed for good: 1.")
	b.click("header", "Failures")
	b.click("table", "the gateway is down")
	b.sees("since the morning")
	mended.Store(true)
	b.click("main", "Retry")
	b.holds("document.querySelector('h1').innerText.endsWith('done') && document.querySelector('pre').innerText === '42'")

	b.click("header", "Overview")
	b.click("tr[contains(., 'mail')]", "Pause")
	b.sees("Queue “mail” is paused.")
	status, err := s.Status(t.Context())
	must(t, err)
	testenv.Equal(t, "paused", status.Paused, []string{"mail"})

	b.click("header", "Processes")
	b.click("tr[contains(., 'write-back')]", "Restart")
	b.sees("Restart “write-back” on every machine?")
	testenv.Equal(t, "rounds", rounds.Load(), 1)
	b.click("dialog", "Restart")
	testenv.Eventually(t, "the loop has begun anew", func() bool { return rounds.Load() == 2 })
}

func TestDestructiveActionAsksFirstAndWorksByKeyboard(t *testing.T) {
	t.Parallel()
	s, b := serve(t, memory.New(), web.Options{}), newBrowser(t)
	b.do(chromedp.Navigate(s.url + "/job?id=" + s.Add(errand.Request{Task: "t"})))
	b.do(chromedp.Focus("main button"), chromedp.KeyEvent(kb.Enter))
	b.sees("That cannot be undone.")
	b.do(chromedp.KeyEvent(kb.Enter)) // the focus is on the way back
	b.holds("!document.querySelector('dialog').open && document.activeElement.innerText === 'Cancel'")
	testenv.Equal(t, "counts", s.Counts(), testenv.Counts{Ready: 1})
	b.do(chromedp.KeyEvent(kb.Enter))
	b.sees("That cannot be undone.")
	b.do(chromedp.KeyEvent(kb.Tab), chromedp.KeyEvent(kb.Enter))
	b.sees("This job is not stored.")
}

func TestEveryPageShowsMarkupAsTextAndFitsAPhone(t *testing.T) {
	t.Parallel()
	s, b := serve(t, memory.New(), web.Options{}), newBrowser(t)
	b.do(chromedp.EmulateViewport(375, 700))
	for _, page := range populate(t, s) {
		b.do(chromedp.Navigate(s.url + "/" + page))
		b.sees(markup)
		b.holds("!document.querySelector('main img') && document.documentElement.scrollWidth <= 375")
	}
	b.click("header", "Light / dark")
	b.click("header", "中文")
	b.holds("document.querySelector('h1').innerText === '进程' && getComputedStyle(document.documentElement).colorScheme === 'dark'")
}
