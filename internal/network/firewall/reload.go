package firewall

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"time"

	"github.com/google/nftables"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/linux/disk"
)

// HasTable reports whether the IPv4 table of that name exists. In doubt, it does.
func HasTable(name string) bool {
	_, err := new(nftables.Conn).ListTableOfFamily(name, nftables.TableFamilyIPv4)
	return !errors.Is(err, unix.ENOENT)
}

// OnChange calls look whenever a table may have come or gone, as in a reload of the firewall, or the host ports may have changed. It returns when ctx ends.
func OnChange(ctx context.Context, look func()) {
	for {
		// Following also ends when more has changed than the kernel could report.
		if err := followChanges(ctx, look); ctx.Err() == nil && !errors.Is(err, unix.ENOBUFS) {
			slog.Warn("cannot follow the changes of nftables", "error", err)
		}
		look()
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
	}
}

func followChanges(ctx context.Context, look func()) error {
	changes, err := nl.Subscribe(unix.NETLINK_NETFILTER, unix.NFNLGRP_NFTABLES)
	if err != nil {
		return err
	}
	defer changes.Close()
	defer context.AfterFunc(ctx, changes.Close)()
	look()
	for {
		messages, _, err := changes.Receive()
		if err != nil {
			return err
		}
		for _, message := range messages {
			if kind := message.Header.Type & 0xff; kind == unix.NFT_MSG_NEWTABLE || kind == unix.NFT_MSG_DELTABLE || bytes.Contains(message.Data, []byte(hostPortTable)) {
				look()
			}
		}
	}
}

// KeepHostPorts copies the portmap plugin's table to a file, and loads it from there if it has gone.
func KeepHostPorts(ctx context.Context, file string) error {
	if HasTable(hostPortTable) {
		rules, err := run(ctx, "", "nft", "--stateless", "list", "table", "ip", hostPortTable)
		if err != nil {
			return err
		}
		return disk.WriteFile(file, rules, 0o600)
	}
	rules, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err == nil {
		_, err = run(ctx, string(rules), "nft", "--file", "-")
	}
	return err
}
