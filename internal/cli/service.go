package cli

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/errand/errand/internal/config"
)

// With KillMode=mixed, SIGTERM reaches only Errand, which stops its programs and jobs in order.
const unit = `[Unit]
Description=Errand
After=network-online.target
Wants=network-online.target

[Service]
User=%s
ExecStart=%s up -c %s
ExecReload=/bin/sh -c "kill -HUP $$MAINPID"
WorkingDirectory=%s
Restart=always
RestartSec=2
KillMode=mixed
TimeoutStopSec=%d

[Install]
WantedBy=multi-user.target
`

func (a *app) service() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "service",
		Short: `Print a systemd unit that runs "errand up"`,
		Example: `  errand service | sudo tee /etc/systemd/system/errand.service
  sudo systemctl enable --now errand`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			file, err := a.readConfig()
			if err != nil {
				return err
			}
			program, programErr := os.Executable()
			path, pathErr := filepath.Abs(a.configPath)
			dir, dirErr := os.Getwd()
			self, userErr := user.Current()
			if err := errors.Join(programErr, pathErr, dirErr, userErr); err != nil {
				return err
			}
			if a.storeFlag != "" || os.Getenv("ERRAND_STORE") != "" {
				note("the unit names no store, since anyone can read it; put it in errand.toml, or in an EnvironmentFile")
			}
			word := func(text string) string {
				return strings.NewReplacer("%", "%%", "$", "$$").Replace(strconv.Quote(text))
			}
			_, err = fmt.Printf(unit, self.Username, word(program), word(path), strings.ReplaceAll(plain(dir), "%", "%%"), (file.StopTime()+30*time.Second)/time.Second)
			return err
		},
	}
	cmd.Flags().StringVarP(&a.configPath, "config", "c", config.FileName, "the `file` to run")
	return cmd
}
