package filetree

import (
	"context"
	"fmt"
)

// Duplicate makes the path name of the folder source again in target, as content that is never written to. It does not flush the disk.
func Duplicate(ctx context.Context, source, name, target string) error {
	capture := &Capture{source: source, tree: Tree{inPlace: source}}
	walk := capture.newWalk(nil)
	if err := walk.visit(ctx, name, Share); err != nil {
		return err
	} else if len(capture.MountPoints) > 0 {
		return fmt.Errorf("%s is a mount point", capture.MountPoints[0])
	}
	capture.tree.Entries = walk.entries
	return capture.tree.Restore(ctx, target)
}
