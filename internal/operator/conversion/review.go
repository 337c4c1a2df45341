package conversion

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"k8s.io/apimachinery/pkg/types"
)

var errTooManyObjects = errors.New("too many objects")

// review is the request of a ConversionReview.
type review struct {
	uid     types.UID
	desired string
	objects []object
	// body is what has been read so far, which the objects are parts of.
	body *bytes.Buffer
}

// object is one object of a review.
type object struct {
	header
	raw []byte
}

// readReview decodes field by field, so that the uid is known even when the
// rest of the body is cut off, malformed or too long.
func readReview(body io.Reader, expectedSize int64) (review, error) {
	result := review{body: bytes.NewBuffer(make([]byte, 0, expectedSize))}
	var apiVersion, kind string
	decoder := json.NewDecoder(io.TeeReader(body, result.body))
	err := eachField(decoder, func(name string) error {
		switch name {
		case "apiVersion":
			return decoder.Decode(&apiVersion)
		case "kind":
			return decoder.Decode(&kind)
		case "request":
			return result.readRequest(decoder)
		}
		return decoder.Decode(new(json.RawMessage))
	})
	if err != nil {
		return result, err
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return result, errors.Join(errors.New("more follows the review"), err)
	}
	if apiVersion != reviewVersion || kind != reviewKind {
		return result, fmt.Errorf("got %.100q of %.100q, not %s of %s", kind, apiVersion, reviewKind, reviewVersion)
	}
	if result.uid == "" {
		return result, errors.New("request.uid is missing")
	}
	return result, nil
}

func (r *review) readRequest(decoder *json.Decoder) error {
	return eachField(decoder, func(name string) error {
		switch name {
		case "uid":
			return decoder.Decode(&r.uid)
		case "desiredAPIVersion":
			return decoder.Decode(&r.desired)
		case "objects":
			return each(decoder, '[', func() error { return r.readObject(decoder) })
		}
		return decoder.Decode(new(json.RawMessage))
	})
}

func (r *review) readObject(decoder *json.Decoder) error {
	if len(r.objects) == maxObjects {
		return errTooManyObjects
	}
	var head header
	start := decoder.InputOffset()
	if err := decoder.Decode(&head); err != nil {
		return fmt.Errorf("object %d: %w", len(r.objects), err)
	}
	raw := bytes.TrimLeft(r.body.Bytes()[start:decoder.InputOffset()], ", \t\r\n")
	r.objects = append(r.objects, object{head, raw})
	return nil
}

// eachField calls read for each field of an object. read must consume the value.
func eachField(decoder *json.Decoder, read func(name string) error) error {
	return each(decoder, '{', func() error {
		token, err := decoder.Token()
		if err != nil {
			return err
		}
		name, _ := token.(string) // The decoder allows only strings here.
		if err := read(name); err != nil {
			return fmt.Errorf("%.100s: %w", name, err)
		}
		return nil
	})
}

// each calls read for each element of an object or array. null counts as empty.
func each(decoder *json.Decoder, opening json.Delim, read func() error) error {
	token, err := decoder.Token()
	if err != nil || token == nil {
		return err
	}
	if token != opening {
		return fmt.Errorf("expected %s", opening)
	}
	for decoder.More() {
		if err := read(); err != nil {
			return err
		}
	}
	_, err = decoder.Token()
	return err
}
