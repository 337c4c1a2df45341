// Package conversion answers the API server's ConversionReviews for HostVolume.
//
// It does not use controller-runtime's handler, which reads a body of any size
// and answers a malformed one without a review.
package conversion

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// Path is where the handler is served.
const Path = "/convert/hostvolumes.raftup.dev"

const (
	// maxReviewBytes holds about 40,000 volumes of usual size.
	maxReviewBytes = 64 << 20
	// maxObjects keeps a body of tiny values from growing thirtyfold as it is decoded.
	maxObjects = 200_000

	reviewVersion = "apiextensions.k8s.io/v1"
	reviewKind    = "ConversionReview"
)

// Handler is the conversion webhook.
type Handler struct {
	log      logr.Logger
	duration *prometheus.HistogramVec
	objects  prometheus.Counter
}

// NewHandler makes the webhook and registers its metrics.
func NewHandler(log logr.Logger, registry prometheus.Registerer) *Handler {
	h := &Handler{
		log: log,
		duration: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "raftup_conversion_duration_seconds",
			Help:    "Time from a ConversionReview's turn to its reply.",
			Buckets: prometheus.ExponentialBuckets(0.0001, 4, 9),
		}, []string{"result"}),
		objects: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "raftup_conversion_objects_total",
			Help: "Objects converted.",
		}),
	}
	h.duration.WithLabelValues(metav1.StatusSuccess)
	h.duration.WithLabelValues(metav1.StatusFailure)
	registry.MustRegister(h.duration, h.objects)
	return h
}

// ServeHTTP answers one review.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	start := time.Now()
	response := answer(r)
	if response.Result.Status == metav1.StatusFailure {
		h.log.Info("Refused a conversion", "uid", response.UID, "reason", response.Result.Message)
	}
	if err := write(w, response); err != nil {
		h.log.Info("Could not send a reply", "uid", response.UID, "reason", err.Error())
	}
	h.objects.Add(float64(len(response.ConvertedObjects)))
	h.duration.WithLabelValues(response.Result.Status).Observe(time.Since(start).Seconds())
}

func answer(r *http.Request) *apiextensionsv1.ConversionResponse {
	body := http.MaxBytesReader(nil, r.Body, maxReviewBytes)
	review, err := readReview(body, min(max(r.ContentLength, 0), maxReviewBytes))
	if err != nil {
		// A client that is still sending would see a reset instead of the reply.
		_, _ = io.CopyN(io.Discard, r.Body, 4*maxReviewBytes)
		if tooLarge := (*http.MaxBytesError)(nil); errors.As(err, &tooLarge) || errors.Is(err, errTooManyObjects) {
			return failure(review.uid, http.StatusRequestEntityTooLarge, metav1.StatusReasonRequestEntityTooLarge,
				fmt.Errorf("the review exceeds %d MiB or %d objects: list in pages", maxReviewBytes>>20, maxObjects))
		}
		return failure(review.uid, http.StatusBadRequest, metav1.StatusReasonBadRequest, fmt.Errorf("malformed review: %w", err))
	}
	converted, err := convertAll(review.objects, review.desired)
	if err != nil {
		return failure(review.uid, http.StatusBadRequest, metav1.StatusReasonBadRequest, err)
	}
	return &apiextensionsv1.ConversionResponse{
		UID:              review.uid,
		ConvertedObjects: converted,
		Result:           metav1.Status{Status: metav1.StatusSuccess},
	}
}

func failure(uid types.UID, code int32, reason metav1.StatusReason, err error) *apiextensionsv1.ConversionResponse {
	return &apiextensionsv1.ConversionResponse{
		UID:    uid,
		Result: metav1.Status{Status: metav1.StatusFailure, Code: code, Reason: reason, Message: fmt.Sprintf("%.1000s", err)},
	}
}

func write(w http.ResponseWriter, response *apiextensionsv1.ConversionResponse) error {
	w.Header().Set("Content-Type", "application/json")
	// The API server passes a failure's message on only if it comes with status
	// 200 and the uid. Whoever sent no uid is not an API server.
	if response.UID == "" {
		w.WriteHeader(int(response.Result.Code))
	}
	// The objects are JSON already. Encoding them with the rest would check each
	// byte again and hold a second copy of the batch.
	rest, err := json.Marshal(struct {
		UID    types.UID     `json:"uid"`
		Result metav1.Status `json:"result"`
	}{response.UID, response.Result})
	if err != nil {
		return err
	}
	fmt.Fprintf(w, `{"apiVersion":%q,"kind":%q,"response":%s,"convertedObjects":[`, reviewVersion, reviewKind, bytes.TrimSuffix(rest, []byte("}")))
	if err := writeObjects(w, response.ConvertedObjects); err != nil {
		return err
	}
	_, err = io.WriteString(w, "]}}\n")
	return err
}

func writeObjects(w io.Writer, objects []runtime.RawExtension) error {
	for i, object := range objects {
		if i > 0 {
			fmt.Fprint(w, ",")
		}
		if _, err := w.Write(object.Raw); err != nil {
			return err
		}
	}
	return nil
}
