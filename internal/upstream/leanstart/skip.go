//go:build !go1.27

package leanstart

import (
	"embed"
	"os"
	"runtime"
	"strings"
	"unsafe"
)

// listed is set by make. Any other build might hold an outdated list.
var listed string

//go:embed imports
var imports embed.FS

// moduleData and task mirror the runtime's moduledata and initTask. Check them
// against runtime/symtab.go and proc.go before allowing a newer Go above.
type (
	moduleData struct {
		_ [59]uintptr
		// tasks are in the order in which they run.
		tasks []*task
	}
	task struct {
		state         uint32
		_             uint32
		firstFunction uintptr
	}
)

const taskDone = 2

// The runtime keeps this name open to other packages: https://go.dev/issue/67401.
//
//go:linkname executable runtime.lastmoduledatap
var executable *moduleData

// With so few imports, this comes before nearly all of upstream's packages.
func init() {
	list, err := imports.ReadFile("imports/list.txt")
	if listed == "" || err != nil || len(os.Args) == 0 {
		return
	}
	needs := needsOf(unsafe.String(unsafe.SliceData(list), len(list)), os.Args[0][strings.LastIndex(os.Args[0], "/")+1:])
	for _, task := range executable.tasks {
		if task.state != taskDone && needs.unused(runtime.FuncForPC(task.firstFunction).Name()) {
			task.state = taskDone
		}
	}
}
