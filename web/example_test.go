package web_test

import (
	"net/http"
	"os"

	"github.com/errand/errand"
	"github.com/errand/errand/store/memory"
	"github.com/errand/errand/web"
)

func ExampleNew() {
	c, mux := errand.New(memory.New()), http.NewServeMux()
	mux.Handle("/errand/", http.StripPrefix("/errand", web.New(c, web.Options{Token: os.Getenv("ERRAND_WEB_TOKEN")})))
}
