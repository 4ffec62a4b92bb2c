// Package address reads the URLs of stores on servers. No error of it holds a password.
package address

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/errand/errand/store"
)

// URL is scheme://user:password@host/database?parameters, taken apart.
type URL struct {
	Scheme   string // in lower case
	User     string
	Password string
	Host     string // as written: with its port, and perhaps several with commas
	Database string
	// Params loses each parameter that is taken, so that those left over can be refused.
	Params url.Values
}

var (
	freeParam  = regexp.MustCompile(`\?([^@]*&)?\w*(password|user|socket|host|ca|cert|key|name)=`)
	validHosts = regexp.MustCompile(`^(((\[[0-9a-fA-F:.]+(%\w+)?\]|[\pL\pN._-]*)(:\d{1,5})?)(,|$))*$`)
)

// Parse reads a URL. A password may be percent-encoded, or simply pasted in: it ends at the last @.
func Parse(text string) (*URL, error) {
	scheme, rest, found := strings.Cut(strings.TrimSpace(text), "://")
	if !found || strings.ContainsAny(scheme, ":@ ") {
		return nil, errors.New("the store's address is not a URL; write it like scheme://user:password@host/database")
	}
	u := &URL{Scheme: strings.ToLower(scheme)}
	if at := endOfUser(rest); at >= 0 {
		user, password, _ := strings.Cut(rest[:at], ":")
		u.User, u.Password, rest = unescape(user), unescape(password), rest[at+1:]
	}
	rest, query, _ := strings.Cut(rest, "?")
	host, database, _ := strings.Cut(rest, "/")
	u.Host, u.Database = host, unescape(strings.TrimSuffix(database, "/"))
	// What is wrong here may be a piece of a password, so it is not repeated.
	if !validHosts.MatchString(host) || strings.Contains(strings.ToLower(database), "password=") {
		return nil, errors.New("the store's URL has no valid host[:port] or database; write it like scheme://user:password@host:port/database")
	}
	var err error
	if u.Params, err = url.ParseQuery(query); err != nil {
		return nil, errors.New("the parameters of the store's URL cannot be read; percent-encode their values")
	}
	if password := u.Take("password"); password != "" {
		u.Password = password
	}
	if u.Password == "" && strings.HasPrefix(u.Scheme, "redis") { // redis://secret@host, as redis-cli reads it
		u.User, u.Password = "", u.User
	}
	return u, nil
}

// endOfUser finds the last @ that is not in the value of a parameter that may have one.
func endOfUser(rest string) int {
	if param := freeParam.FindStringIndex(rest); param != nil {
		rest = rest[:param[0]]
	}
	return strings.LastIndex(rest, "@")
}

func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// String leaves out the password and the parameters.
func (u *URL) String() string {
	if u.User == "" {
		return u.Scheme + "://" + u.Host + "/" + u.Database
	}
	return u.Scheme + "://" + u.User + "@" + u.Host + "/" + u.Database
}

// Take removes a parameter, and returns its value.
func (u *URL) Take(name string) string {
	defer u.Params.Del(name)
	return u.Params.Get(name)
}

// Finish refuses the parameters that nobody took. known lists those that the engine has.
func (u *URL) Finish(known string) error {
	if len(u.Params) == 0 {
		return nil
	}
	return fmt.Errorf("the URL has the unknown parameter %.30q; the known ones are %s", slices.Sorted(maps.Keys(u.Params))[0], known)
}

// Options takes the parameters that every store has, and applies the caller's options after them.
func (u *URL) Options(options []store.Option) ([]store.Option, error) {
	var own []store.Option
	if u.Params.Has("namespace") {
		own = append(own, store.Namespace(u.Take("namespace")))
	}
	migrate, err := u.TakeBool("migrate", true)
	if !migrate {
		own = append(own, store.NoMigrate())
	}
	return append(own, options...), err
}

// TakeBool is Take for a parameter that is true or false.
func (u *URL) TakeBool(name string, fallback bool) (bool, error) {
	text := cmp.Or(u.Take(name), strconv.FormatBool(fallback))
	value, err := strconv.ParseBool(text)
	if err != nil {
		err = fmt.Errorf("the URL has %s=%.20q; write true or false", name, text)
	}
	return value, err
}

// Open reads a URL and the options of the store, and calls open. Its errors name the store.
func Open[S any](text string, options []store.Option, open func(*URL, store.Options) (*S, error)) (*S, error) {
	u, err := Parse(text)
	if err != nil {
		return nil, err
	}
	var o store.Options
	var st *S
	if options, err = u.Options(options); err == nil {
		o, err = store.Configure(options)
	}
	if err == nil {
		st, err = open(u, o)
	}
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", u, oneLine{err})
	}
	return st, nil
}

// oneLine joins the lines of drivers that report each address that they tried.
type oneLine struct{ error }

func (e oneLine) Error() string {
	return strings.Join(slices.Compact(strings.FieldsFunc(e.error.Error(), func(r rune) bool { return r == '\n' || r == '\t' })), " ")
}

func (e oneLine) Unwrap() error { return e.error }

// TLS takes the parameters ca, cert and key, which name PEM files, and skip_verify. It returns nil
// if there is none of them and TLS is not required.
func (u *URL) TLS(required bool) (*tls.Config, error) {
	ca, cert, key := u.Take("ca"), u.Take("cert"), u.Take("key")
	skip, err := u.TakeBool("skip_verify", false)
	if err != nil || !required && !skip && ca+cert+key == "" {
		return nil, err
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: skip}
	if ca != "" {
		pem, err := os.ReadFile(ca)
		if err != nil {
			return nil, fmt.Errorf("ca: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("ca: %s holds no PEM certificate", ca)
		}
	}
	if cert+key != "" {
		pair, err := tls.LoadX509KeyPair(cert, key)
		if err != nil {
			return nil, fmt.Errorf("cert and key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
