package scrub

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"

	"raftup.dev/raftup/internal/upstream/etcdfile"
)

// protobufMagic begins what the API server stores of its own kinds, by default.
const protobufMagic = "k8s\x00"

// message is a pointer to one of Kubernetes' types.
type message[T any] interface {
	*T
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

// objects are the API server's keys in etcd.
type objects struct {
	*etcdfile.Database
	prefix string
}

// editValues stores what edit returns for each key that begins with a path, unless that is nil.
func (o objects) editValues(ctx context.Context, path string, edit func(key string, value []byte) ([]byte, error)) error {
	for pair, err := range o.List(ctx, o.prefix+path) {
		if err != nil {
			return err
		}
		value, err := edit(string(pair.Key), pair.Value)
		if err != nil {
			return fmt.Errorf("%s: %w", pair.Key, err)
		} else if value != nil {
			o.Replace(pair, value)
		}
	}
	return nil
}

// editEach stores each object under a path for which edit reports a change. It passes over encrypted ones.
func editEach[T any, P message[T]](ctx context.Context, o objects, path string, edit func(P) (bool, error)) error {
	return o.editValues(ctx, path, func(_ string, value []byte) ([]byte, error) { return editStored(value, edit) })
}

func editStored[T any, P message[T]](value []byte, edit func(P) (bool, error)) ([]byte, error) {
	object := P(new(T))
	if isJSON(value) {
		if err := json.Unmarshal(value, object); err != nil {
			return nil, err
		}
		if changed, err := edit(object); err != nil || !changed {
			return nil, err
		}
		return json.Marshal(object)
	}
	wrapped, isProtobuf := bytes.CutPrefix(value, []byte(protobufMagic))
	if !isProtobuf {
		return nil, nil
	}
	var envelope runtime.Unknown
	if err := envelope.Unmarshal(wrapped); err != nil {
		return nil, err
	}
	if err := object.Unmarshal(envelope.Raw); err != nil {
		return nil, err
	}
	changed, err := edit(object)
	if err != nil || !changed {
		return nil, err
	}
	if envelope.Raw, err = object.Marshal(); err != nil {
		return nil, err
	}
	wrapped, err = envelope.Marshal()
	return append([]byte(protobufMagic), wrapped...), err
}

func isJSON(value []byte) bool { return bytes.HasPrefix(value, []byte("{")) }

func isEncrypted(value []byte) bool { return bytes.HasPrefix(value, []byte("k8s:enc:")) }
