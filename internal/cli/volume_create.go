package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/volume"
	"raftup.dev/raftup/internal/volume/specfile"
)

func newVolumeInitCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init [FILE]",
		Short: "Write an example volume specification",
		Long:  "Write an example volume specification, by default to volume.hcl.\nA name ending in .json gives Nomad's JSON, and one in .yaml a HostVolume.",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			path := append(args, "volume.hcl")[0]
			if err := specfile.WriteExample(path); err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s. Edit it, then give it to `raftup volume create -f`.\n", path)
			return nil
		},
	}
}

func newVolumeCreateCommand(app *volumeApp) *cobra.Command {
	flags := newVolumeFlags()
	flags.set.StringVar(&flags.plugin, "plugin", "", "mkdir (the default), ext4 (enforces the size), or a plugin on the node")
	flags.set.StringVar(&flags.pool, "pool", "", "the pool of nodes to choose from")
	flags.set.StringArrayVar(&flags.parameters, "parameter", nil, "a plugin's parameter as KEY=VALUE (repeatable)")
	flags.set.BoolVar(&flags.retain, "retain", false, "keep the data when the claim is deleted")
	return flags.command(app, &cobra.Command{
		Use:   "create {NAME | -f FILE}",
		Short: "Make a volume, and a bound claim with its name",
		Long:  "Make a volume, and a bound claim with its name.\nWith a file, a volume that already exists is updated.",
		Example: `  raftup volume create cache
  raftup volume create database --plugin ext4 --size 10GiB --access-mode single-node-single-writer
  raftup volume create -f volume.hcl`,
	}, func(*v1.HostVolume) error { return nil })
}

func newVolumeRegisterCommand(app *volumeApp) *cobra.Command {
	flags := newVolumeFlags()
	flags.set.StringVar(&flags.path, "path", "", "the folder or block device, as the node sees it")
	return flags.command(app, &cobra.Command{
		Use:   "register {NAME --node NODE --path PATH | -f FILE}",
		Short: "Adopt a path that exists on a node as a volume",
		Long: "Adopt a path that exists on a node as a volume. Deleting the volume never touches its data.\n" +
			"The path must be under /srv/raftup, or under a folder listed in the node's " + nodefs.VolumeFoldersFile + ".",
		Example: "  raftup volume register photos --node worker-1 --path /srv/raftup/photos --access-mode single-node-reader-only",
	}, func(hv *v1.HostVolume) error {
		if hv.Spec.HostPath == "" {
			return errors.New("there is no path to register: give --path, or host_path in the file")
		}
		return nil
	})
}

// volumeFlags describe a volume in place of a file.
type volumeFlags struct {
	set                                                    *pflag.FlagSet
	size, node, accessMode, attachment, plugin, pool, path string
	parameters                                             []string
	retain                                                 bool
}

func newVolumeFlags() *volumeFlags {
	f := &volumeFlags{set: pflag.NewFlagSet("volume", pflag.ContinueOnError)}
	f.set.StringVar(&f.size, "size", "", "the size, such as 10GiB, 20G or 1Gi")
	f.set.StringVar(&f.node, "node", "", "the node that holds the volume")
	f.set.StringVar(&f.accessMode, "access-mode", string(v1.SingleNodeWriter),
		"single-node-reader-only, single-node-writer, single-node-multi-writer or single-node-single-writer")
	f.set.StringVar(&f.attachment, "attachment-mode", "file-system", "file-system or block-device")
	return f
}

func (f *volumeFlags) command(app *volumeApp, cmd *cobra.Command, check func(*v1.HostVolume) error) *cobra.Command {
	cmd.Flags().AddFlagSet(f.set)
	file := cmd.Flags().StringP("file", "f", "", "a HostVolume, or a Nomad specification in HCL or JSON (- for standard input)")
	app.addTimeoutFlag(cmd)
	format := addOutputFlag(cmd)
	cmd.Args = cobra.MaximumNArgs(1)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		hv, err := f.volume(cmd, args, *file)
		if err != nil {
			return err
		}
		if cmd.Flags().Changed("namespace") && hv.Namespace != "" && hv.Namespace != app.namespace {
			return fmt.Errorf("%s names the namespace %s, and --namespace another: leave one out", *file, hv.Namespace)
		}
		hv.Namespace = cmp.Or(hv.Namespace, app.namespace)
		if err := cmp.Or(specfile.Validate(hv), check(hv)); err != nil {
			return err
		}
		client, err := app.client()
		if err != nil {
			return err
		}
		apply := client.Create
		if *file != "" {
			apply = client.Apply
		}
		if err := runVolumeStep(cmd, client, "Set up volume "+hv.Name, func(ctx context.Context) error { return apply(ctx, hv) }); err != nil {
			return err
		}
		return printResult(cmd, format, hv, func(t *table) { describeVolume(t, hv) })
	}
	return cmd
}

func (f *volumeFlags) volume(cmd *cobra.Command, args []string, file string) (hv *v1.HostVolume, err error) {
	switch {
	case (file == "") == (len(args) == 0):
		return nil, fmt.Errorf("give either a name or -f FILE: see `%s --help`", cmd.CommandPath())
	case file == "":
		return f.fromFlags(args[0])
	}
	f.set.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			err = fmt.Errorf("--%s cannot go with a file: set it in %s", flag.Name, file)
		}
	})
	if err != nil {
		return nil, err
	}
	return specfile.Read(file, cmd.InOrStdin())
}

func (f *volumeFlags) fromFlags(name string) (hv *v1.HostVolume, err error) {
	hv = &v1.HostVolume{Spec: v1.HostVolumeSpec{
		Plugin: v1.PluginName(f.plugin), NodeName: f.node, Pool: f.pool, HostPath: f.path,
		AccessModes: []v1.AccessMode{v1.AccessMode(f.accessMode)}, Parameters: map[string]string{},
	}}
	hv.Name = name
	if f.retain {
		hv.Spec.ReclaimPolicy = v1.ReclaimRetain
	}
	if hv.Spec.VolumeMode, err = specfile.ParseAttachment(f.attachment); err != nil {
		return nil, err
	}
	if f.set.Changed("size") {
		if hv.Spec.Capacity.Min, err = volume.ParseSize(f.size); err != nil {
			return nil, fmt.Errorf("--size: %w", err)
		}
	}
	for _, parameter := range f.parameters {
		key, value, found := strings.Cut(parameter, "=")
		if !found || key == "" {
			return nil, fmt.Errorf("--parameter %q is not KEY=VALUE", parameter)
		}
		hv.Spec.Parameters[key] = value
	}
	return hv, nil
}
