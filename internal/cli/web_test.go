//go:build unix

package cli_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/errand/errand/internal/testenv"
	"github.com/errand/errand/internal/testserver"
	"github.com/errand/errand/web"
)

// fetch returns the body of a page, or nothing if the server does not answer.
func fetch(t *testing.T, url string) string {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	testenv.Must(t, err)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return ""
	}
	body, err := io.ReadAll(response.Body)
	testenv.Must(t, errors.Join(err, response.Body.Close()))
	return string(body)
}

// upWithWeb runs a file in dir, with a free port in place of the default one, and returns that address.
func upWithWeb(t *testing.T, dir, file string) (string, *testenv.Process) {
	address := fmt.Sprint("127.0.0.1:", testserver.FreePort())
	testenv.Must(t, os.WriteFile(filepath.Join(dir, "errand.toml"), []byte(strings.ReplaceAll(file, web.DefaultAddress, address)), 0o600))
	up := testenv.Spawn(t, dir, "errand", "up")
	testenv.Eventually(t, "it serves", func() bool { return fetch(t, "http://"+address+"/healthz") != "" })
	return address, up
}

func TestWebRefusesAPublicAddressWithoutACredential(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	testenv.Must(t, os.WriteFile(filepath.Join(dir, "public.toml"), []byte("[web]\nlisten = \":0\"\n"), 0o600))
	for _, args := range [][]string{{"web", "--listen", ":0"}, {"up", "-c", "public.toml"}} {
		if p := testenv.Spawn(t, dir, "errand", args...); p.Wait() == 0 || !strings.Contains(p.Output.String(), "needs a token or password") {
			t.Errorf("%v printed %s", args, p.Output)
		}
	}
}

func TestReloadKeepsServingAndRefusesFaultySettings(t *testing.T) {
	t.Parallel()
	dir, file := t.TempDir(), "[task.t]\nexec = 'true'\n[web]\nlisten = '"+web.DefaultAddress+"'\n"
	address, up := upWithWeb(t, dir, file)
	testenv.Eventually(t, "it works", func() bool { return strings.Contains(fetch(t, "http://"+address+"/api/v1/status"), `"concurrency"`) })
	for _, tc := range [][2]string{{"token = ''", "it is empty"}, {"cert = 'no.pem'\nkey = 'no.key'", "no.pem"}, {"[task.new]\nexec = 'true'", ""}} {
		testenv.Must(t, os.WriteFile(filepath.Join(dir, "errand.toml"), []byte(strings.ReplaceAll(file, web.DefaultAddress, address)+tc[0]), 0o600))
		if p := testenv.Spawn(t, dir, "errand", "reload"); (p.Wait() == 0) != (tc[1] == "") || !strings.Contains(p.Output.String(), tc[1]) {
			t.Errorf("%s: %s", tc[0], p.Output)
		}
		testenv.Equal(t, "health", fetch(t, "http://"+address+"/healthz"), `{"store":"ok"}`+"\n")
	}
	testenv.Equal(t, "starts of the server", strings.Count(up.Output.String(), "the dashboard is at"), 1)
}

func TestPagesShowNoPasswordAndNoEnvironment(t *testing.T) {
	t.Parallel()
	server := testenv.Own(t)(testserver.Redis("requirepass secret-of-the-store"))
	address, up := upWithWeb(t, t.TempDir(), `store = "`+strings.Replace(server.URL, "//", "//:secret-of-the-store@", 1)+`"
		[web]
		listen = "127.0.0.1:7411"
		token = "secret-of-the-web"
		[program.site]
		command = "sh -c 'echo \"<b>started\"; exec sleep 600'"
		environment = { API_KEY = "secret-of-the-program" }
		[task.hook]
		url = "http://me:secret-of-the-url@127.0.0.1:7411/"
		secret = "whsec_`+strings.Repeat("Hook", 10)+`"`)
	site := "http://me:secret-of-the-web@" + address + "/"
	testenv.Eventually(t, "the log shows as text", func() bool { return strings.Contains(fetch(t, site+"logs?name=site"), "&lt;b&gt;started") })
	show := func(pages ...string) (all string) {
		for _, page := range pages {
			all += fetch(t, site+page)
		}
		return all
	}
	all := show("", "processes", "schedules", "limits", "metrics", "api/v1/status", "api/v1/queues", "api/v1/logs/site")
	server.Close()
	all += show("jobs", "healthz")
	up.Signal(os.Interrupt)
	up.Wait()
	for text, want := range map[string]bool{"secret-of-the": false, "HookHook": false, `errand_program_processes{state=`: true, "does not answer": true} {
		testenv.Equal(t, text+" shows", strings.Contains(all+up.Output.String(), text), want)
	}
}
