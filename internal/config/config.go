// Package config reads errand.toml.
package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/pelletier/go-toml/v2"

	"github.com/errand/errand/internal/parse"
)

// FileName is where commands look for the configuration, in the working folder.
const FileName = "errand.toml"

// Store returns the store that the file names, or "" if there is no file or it names none.
func Store(path string) (string, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	defer file.Close()
	var config struct {
		Store string `toml:"store"`
	}
	err = toml.NewDecoder(parse.Text(file)).Decode(&config)
	if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := bad.Position()
		return "", fmt.Errorf("%s:%d: %w", path, line, err)
	}
	return config.Store, err
}
