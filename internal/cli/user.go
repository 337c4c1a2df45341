package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/workflow/cluster"
)

const (
	day = 24 * time.Hour
	// longestLifetime is in days.
	longestLifetime = 3650
)

func newUserCommand(app *app) *cobra.Command {
	return newGroup("user", "Give other people access to a cluster, and end it", newUserAddCommand(app), newUserListCommand(app), newUserRemoveCommand(app))
}

func needsUser(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("name one user, as in `%s NAME`", cmd.CommandPath())
	}
	return nil
}

func newUserAddCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add NAME",
		Short: "Print a kubeconfig with a role and an expiry",
		Long: `Print a kubeconfig for a person, with a role, a namespace if wanted, and an expiry.
With a role that may write, the namespace gets the Pod Security level baseline, unless it has a level.
With --replace, the earlier one of that name ends. For admin, that renews your own kubeconfig, and ends every copy of it.`,
		Example: "  raftup user add intern --role edit --namespace training --expires 30d > intern.kubeconfig\n  raftup user add admin --replace",
		Args:    needsUser,
	}
	var user identity.User
	flags := cmd.Flags()
	flags.StringVar(&user.Role, "role", "view", "the `CLUSTERROLE` to give, such as view, edit, admin or cluster-admin")
	flags.StringVarP(&user.Namespace, "namespace", "n", "", "give the role in this `NAMESPACE` only")
	expires := flags.String("expires", "90d", "end the credential after this `TIME`, such as 8h or 30d")
	server := flags.String("server", "", "the `URL` at which the person reaches the API (default: as this computer does)")
	replace := flags.Bool("replace", false, "end the credential that has this name, and give a new one")
	cmd.RunE = app.withCluster(func(cmd *cobra.Command, c *cluster.Cluster, args []string) error {
		if user.Name = args[0]; user.Name == identity.AdminName && *replace {
			if flags.Changed("role") || flags.Changed("namespace") || flags.Changed("expires") || flags.Changed("server") {
				return errors.New("the administrator has every right, and raftup renews its credential: give only --replace")
			} else if err := c.ReplaceAdmin(cmd.Context()); err != nil {
				return err
			}
			cmd.PrintErrln("Replaced the administrator's credential. The kubeconfigs that raftup wrote have the new one, and all other copies have ended.")
			return nil
		}
		lifetime, err := parseLifetime(*expires)
		if err != nil {
			return err
		}
		if parsed, err := url.Parse(*server); *server != "" && (err != nil || parsed.Scheme != "https" || parsed.Host == "") {
			return fmt.Errorf("--server %q: give a URL such as https://head.example:6443", *server)
		}
		user.Expires = time.Now().Add(lifetime).UTC().Truncate(time.Second)
		kubeconfig, err := c.AddUser(cmd.Context(), user, *server, *replace)
		if err != nil {
			return err
		}
		_, err = cmd.OutOrStdout().Write(kubeconfig)
		return err
	})
	return cmd
}

func parseLifetime(text string) (time.Duration, error) {
	lifetime, err := time.ParseDuration(text)
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		var days uint64
		days, err = strconv.ParseUint(number, 10, 16)
		lifetime = time.Duration(days) * day
	}
	if err != nil || lifetime < time.Minute || lifetime > longestLifetime*day {
		return 0, fmt.Errorf("--expires %q: give a time from 1m to %dd, such as 8h or 30d", text, longestLifetime)
	}
	return lifetime, nil
}

func newUserListCommand(app *app) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List who has access", Args: noArgs}
	format := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		users, err := cluster.ListUsers(app.folder())
		if err != nil {
			return err
		}
		return printResult(cmd, format, users, func(t *table) {
			t.row("NAME", "ROLE", "NAMESPACE", "EXPIRES")
			for _, user := range users {
				expires := dayOf(user.Expires)
				if time.Now().After(user.Expires) {
					expires += " (expired)"
				}
				t.row(user.Name, user.Role, cmp.Or(user.Namespace, "all"), expires)
			}
		})
	}
	return cmd
}

func newUserRemoveCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:     "remove NAME",
		Aliases: []string{"rm"},
		Short:   "End a person's access at once",
		Args:    needsUser,
		RunE: app.withCluster(func(cmd *cobra.Command, c *cluster.Cluster, args []string) error {
			if err := c.RemoveUser(cmd.Context(), args[0]); err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Removed %s. What they made stays, and so do any tokens of ServiceAccounts that they got.\n", args[0])
			return nil
		}),
	}
}
