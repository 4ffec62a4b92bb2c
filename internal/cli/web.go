package cli

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"github.com/errand/errand/internal/config"
	"github.com/errand/errand/internal/up"
	"github.com/errand/errand/web"
)

func (a *app) web() *cobra.Command {
	var given web.Server
	cmd := &cobra.Command{
		Use:   "web",
		Short: "Serve the dashboard, the HTTP API and metrics",
		Long: `Serve the dashboard, the HTTP API under /api/v1, /metrics and /healthz, until SIGINT or SIGTERM.

What no flag says comes from the environment, and else from [web] in errand.toml. On any address but
loopback it needs a token. A browser gives it as the password, with any user name.`,
		Example: `  errand web
  ERRAND_WEB_TOKEN=$(cat token) errand web --listen :7411`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			outline, err := config.ReadOutline(a.configPath)
			if err != nil {
				return err
			}
			s, err := outline.Web()
			if err = cmp.Or(err, refuseEmpty(cmd, "listen", "token", "password", "read-token", "push-token")); err != nil {
				return err
			}
			s.Listen, s.Cert, s.Key = cmp.Or(given.Listen, s.Listen), cmp.Or(given.Cert, s.Cert), cmp.Or(given.Key, s.Key)
			s.Token, s.ReadToken, s.PushToken = cmp.Or(given.Token, s.Token), cmp.Or(given.ReadToken, s.ReadToken), cmp.Or(given.PushToken, s.PushToken)
			s.Hosts, s.Log = append(s.Hosts, given.Hosts...), logger()
			if err := s.Check(); err != nil {
				return usageError{err}
			}
			st, err := a.open(cmd.Context(), await)
			if st == nil {
				return err
			}
			return errors.Join(up.ServeWeb(cmd.Context(), s, st), st.Close())
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&given.Listen, "listen", "", "the `address` to listen on (default "+web.DefaultAddress+")")
	flags.StringVar(&given.Token, "token", "", "the `secret` that allows everything (default $ERRAND_WEB_TOKEN)")
	flags.StringVar(&given.Token, "password", "", "another name for that `secret`")
	flags.StringVar(&given.ReadToken, "read-token", "", "a `secret` that allows only looking (default $ERRAND_WEB_READ_TOKEN)")
	flags.StringVar(&given.PushToken, "push-token", "", "a `secret` that allows only pushing (default $ERRAND_WEB_PUSH_TOKEN)")
	flags.StringSliceVar(&given.Hosts, "hosts", nil, "the `names` under which a proxy passes requests on to loopback")
	flags.StringVar(&given.Cert, "cert", "", "the certificate's PEM `file`, for HTTPS")
	flags.StringVar(&given.Key, "key", "", "the PEM `file` of its key")
	return cmd
}
