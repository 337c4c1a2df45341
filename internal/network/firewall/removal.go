package firewall

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/google/nftables"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
)

// HasTable reports whether the IPv4 table of that name exists. In doubt, it does.
func HasTable(name string) bool {
	_, err := new(nftables.Conn).ListTableOfFamily(name, nftables.TableFamilyIPv4)
	return !errors.Is(err, unix.ENOENT)
}

// OnRemoval calls look whenever a table may have been removed, as by a reload of the firewall, until ctx ends.
func OnRemoval(ctx context.Context, look func()) {
	for {
		// Following also ends when more has changed than the kernel could report.
		if err := followRemovals(ctx, look); ctx.Err() == nil && !errors.Is(err, unix.ENOBUFS) {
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

func followRemovals(ctx context.Context, look func()) error {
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
			if message.Header.Type == unix.NFNL_SUBSYS_NFTABLES<<8|unix.NFT_MSG_DELTABLE {
				look()
			}
		}
	}
}
