package address_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/errand/errand/internal/address"
)

func TestURLsAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]string{
		"mysql://root:pw@db:3306/shop":            "root|pw|db:3306|shop|",
		"MySQL://root@db/shop/":                   "root||db|shop|",
		"mysql://root:p%40ss%25@db/shop":          "root|p@ss%|db|shop|",
		"mysql://root:p@ss/w#r?d%@db/shop?a=b":    "root|p@ss/w#r?d%|db|shop|a=b",
		"mysql://root:12?x=y@db/shop":             "root|12?x=y|db|shop|",
		"mysql://me@corp:pw@db/shop":              "me@corp|pw|db|shop|",
		"mysql://root@/shop?socket=/run/a@b.sock": "root|||shop|socket=%2Frun%2Fa%40b.sock",
		"postgres://db/shop?password=a@b":         "|a@b|db|shop|",
		"postgres://[::1]:5432,b/shop":            "||[::1]:5432,b|shop|",
		"redis://:pw@cache":                       "|pw|cache||",
		"redis://pw@cache/2":                      "|pw|cache|2|",
	} {
		u, err := address.Parse(text)
		if err != nil {
			t.Errorf("%s: %v", text, err)
		} else if got := strings.Join([]string{u.User, u.Password, u.Host, u.Database, u.Params.Encode()}, "|"); got != want {
			t.Errorf("%s gives %s, want %s", text, got, want)
		}
	}
}

func FuzzPassword(f *testing.F) {
	for _, password := range []string{"", "@", "a/b?c=d", "1/2", "?x=", "%zz", "@h/d?x=1", "://"} {
		f.Add(password)
	}
	f.Fuzz(func(t *testing.T, middle string) {
		password := "SECRET" + middle + "SECRET"
		escaped, err := address.Parse("mysql://" + url.UserPassword("u", password).String() + "@h/d?a=b")
		if err != nil || escaped.Password != password || escaped.String() != "mysql://u@h/d" {
			t.Fatalf("escaped, it gives %+v, %v", escaped, err)
		}
		pasted, err := address.Parse("mysql://u:" + password + "@h/d")
		if err == nil {
			err = fmt.Errorf("%s: %w", pasted, pasted.Finish(""))
		}
		if strings.Contains(err.Error(), "SECRET") {
			t.Fatalf("pasted in, it shows: %v", err)
		}
	})
}
