package specfile

import (
	_ "embed" // for the examples
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

var (
	//go:embed example.hcl
	exampleHCL []byte
	//go:embed example.json
	exampleJSON []byte
	//go:embed example.yaml
	exampleYAML []byte
)

// WriteExample writes a specification to start from, in the format that the file's extension names. It replaces no file.
func WriteExample(path string) error {
	example := exampleHCL
	switch filepath.Ext(path) {
	case ".json":
		example = exampleJSON
	case ".yaml", ".yml":
		example = exampleYAML
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s already exists: give another name", path)
	} else if err != nil {
		return err
	}
	_, err = file.Write(example)
	return errors.Join(err, file.Close())
}
