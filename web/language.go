package web

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/dustin/go-humanize"
	tags "golang.org/x/text/language"
)

// language has the translations of the English texts.
type language struct {
	Tag   string
	words map[string]string
}

//go:embed zh.json
var chineseWords []byte

var languages = func() map[string]language {
	chinese := language{Tag: "zh"}
	if err := json.Unmarshal(chineseWords, &chinese.words); err != nil {
		panic(err) // the file is part of the program
	}
	return map[string]language{"en": {Tag: "en"}, "zh": chinese}
}()

var matcher = tags.NewMatcher([]tags.Tag{tags.English, tags.Chinese, tags.TraditionalChinese})

// languageOf takes the reader's choice, or else the browser's.
func languageOf(r *http.Request) language {
	_, index := tags.MatchStrings(matcher, cookie(r, "errand_language"), r.Header.Get("Accept-Language"))
	return languages[[]string{"en", "zh", "zh"}[index]]
}

func cookie(r *http.Request, name string) string {
	if c, err := r.Cookie(name); err == nil {
		return c.Value
	}
	return ""
}

func (l language) word(text string) string { return cmp.Or(l.words[text], text) }

func (l language) say(format string, args ...any) string { return fmt.Sprintf(l.word(format), args...) }

func thousands(n int) string { return humanize.Comma(int64(n)) }

func (l language) duration(d time.Duration) string {
	switch {
	case d >= 48*time.Hour:
		return l.say("%d d", d/(24*time.Hour))
	case d >= 2*time.Hour:
		return l.say("%d h", d/time.Hour)
	case d >= 2*time.Minute:
		return l.say("%d min", d/time.Minute)
	case d >= time.Second || d < time.Millisecond:
		return l.say("%d s", d/time.Second)
	}
	return l.say("%d ms", d/time.Millisecond)
}

func (l language) relative(t time.Time) string {
	switch d := time.Until(t).Round(time.Second); {
	case d > 0:
		return l.say("in %s", l.duration(d))
	case d < 0:
		return l.say("%s ago", l.duration(-d))
	}
	return l.say("now")
}
