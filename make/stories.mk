.PHONY: test-stories stories

test: test-stories

# Replays the tapes.
test-stories:
	go test ./test/stories $(TESTFLAGS)

# Plays them on a real cluster. TESTFLAGS='-record' keeps the tapes, '-run Stories/NAME' plays some, and '-quick' all but the slowest.
stories: bin/raftup
	@scripts/need run test
	$(GO_TEST) -count 1 -timeout 20m -parallel 200 -v ./test/stories -play $(TESTFLAGS)
