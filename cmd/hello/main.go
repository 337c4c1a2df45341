// Command hello is the built-in example image: a web server on port 8080 that
// says where it runs. `hello get URL` prints another server's answer, and
// retries until there is one.
package main

import (
	"cmp"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"
)

const patience = 2 * time.Minute

func main() {
	switch args := os.Args[1:]; {
	case len(args) == 0:
		serve()
	case len(args) == 2 && args[0] == "get":
		get(args[1])
	default:
		log.Fatal("usage: hello [get URL]")
	}
}

func serve() {
	pod, _ := os.Hostname()
	node := cmp.Or(os.Getenv("NODE_NAME"), "a raftup node")
	server := http.Server{
		Addr:              ":8080",
		ReadHeaderTimeout: 10 * time.Second,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, "Hello from %s on %s\n", pod, node)
		}),
	}
	go func() { log.Fatal(server.ListenAndServe()) }()
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGINT, syscall.SIGTERM)
	<-stop
}

func get(url string) {
	// Early attempts are short, since packets to a Service that is not programmed yet get no reply.
	for began := time.Now(); ; time.Sleep(25 * time.Millisecond) {
		answer, err := fetch(url, 200*time.Millisecond+time.Since(began)/10)
		if err == nil {
			fmt.Print(answer)
			return
		} else if time.Since(began) > patience {
			log.Fatal(err)
		}
	}
}

func fetch(url string, timeout time.Duration) (string, error) {
	response, err := (&http.Client{Timeout: timeout}).Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s answered %s", url, response.Status)
	}
	answer, err := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	return string(answer), err
}
