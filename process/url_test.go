package process

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand"
	"github.com/errand/errand/internal/testenv"
	"github.com/errand/errand/store/memory"
)

const key = "a key of thirty-two bytes, in all"

var secret = "whsec_" + base64.StdEncoding.EncodeToString([]byte(key))

func TestAnswerToASignedPostDecidesTheJob(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mac := hmac.New(sha256.New, []byte(key))
		_, _ = fmt.Fprintf(mac, "%s.%s.%s", r.Header.Get("webhook-id"), r.Header.Get("webhook-timestamp"), body)
		if r.URL.Path != "/hook" || r.Header.Get("webhook-signature") != "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)) || r.Header.Get("Errand-Key") != "a%20%E4%B8%96" {
			t.Errorf("a request for %s has %v", r.URL, r.Header)
		}
		status, after, _ := strings.Cut(strings.Trim(string(body), `"`), " ")
		code, _ := strconv.Atoi(status)
		w.Header().Set("Retry-After", after)
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(code)
	}))
	defer server.Close()
	hook, err := NewURL(server.URL+"/hook", secret)
	testenv.Must(t, err)
	defer hook.Close()
	for answer, want := range map[string]string{
		"200": "done 1", "204": "done 1", "410": "failed 1", "422": "failed 1",
		"307": "scheduled 1", "404": "scheduled 1", "500 3600": "scheduled 1", "429": "scheduled 1",
		"429 3600": "scheduled 0", "503 " + time.Now().Add(time.Hour).UTC().Format(http.TimeFormat): "scheduled 0",
	} {
		c := testenv.NewClient(t, memory.New())
		id := c.Add(errand.Request{Task: "t", Key: "a 世", Payload: json.RawMessage(strconv.Quote(answer))})
		c.Drain(errand.HandleAny(hook.Handle, errand.Keep(time.Hour)))
		job := c.Get(id)
		testenv.Equal(t, "state and tries used after "+answer, fmt.Sprint(job.State, " ", job.Attempts), want)
		if job.Attempts == 0 && time.Until(job.Due).Round(10*time.Minute) != time.Hour {
			t.Errorf("after %s it is due at %s", answer, job.Due)
		}
	}
}

func TestErrorOfAPostKeepsTheAddressSecret(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer server.Close()
	hook, err := NewURL(strings.Replace(server.URL, "//", "//me:s3cret@", 1)+"/?token=s3cret", secret)
	testenv.Must(t, err)
	if err := hook.Handle(t.Context(), &errand.Job{}); err == nil || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("the error is %v", err)
	}
}
