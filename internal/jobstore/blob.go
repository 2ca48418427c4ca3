package jobstore

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"mirapi/events"
	"mirapi/internal/call"
	"mirapi/internal/jobindex"
	"mirapi/internal/pause"
	"mirapi/internal/seal"
)

const (
	// maxInline is the largest blob that travels in a frame. Others go in chunks, which fit NATS's default 1 MiB.
	maxInline = 64 << 10
	chunkSize = 896 << 10
)

// ErrNoResult means that the job has no reply to show: it has not ended, or no upstream replied.
var ErrNoResult = errors.New("the job has no result")

// part is one of a job's two blobs.
type part struct {
	of     func(*events.Job) *events.JobBlob
	inline func(*events.JobChange) []byte
}

var (
	requestPart = part{(*events.Job).GetRequest, (*events.JobChange).GetRequest}
	resultPart  = part{(*events.Job).GetResult, (*events.JobChange).GetResult}
)

// newBlob is a sealed request or result on its way into the stream.
type newBlob struct {
	sealed    []byte
	bodyBytes int64
	// chunks are kept from one try at a change to the next, so that they are written once.
	chunks []uint64
}

func (s *Store) sealRequest(c *call.Call) (*newBlob, error) {
	sealed, err := seal.Value(s.requests, c, c.ID[:])
	return &newBlob{sealed: sealed, bodyBytes: int64(len(c.Body))}, err
}

func (s *Store) sealResult(id events.ID, reply *call.Reply) (*newBlob, error) {
	sealed, err := seal.Value(s.results, reply, id[:])
	return &newBlob{sealed: sealed, bodyBytes: int64(len(reply.Body))}, err
}

// attach makes the blob a part of the proposal. It returns what the job points to it by, and what goes in the frame.
func (s *Store) attach(ctx context.Context, p *proposal, blob *newBlob) (*events.JobBlob, []byte, error) {
	pointer := &events.JobBlob{Bytes: int64(len(blob.sealed)), BodyBytes: blob.bodyBytes}
	if len(blob.sealed) <= maxInline {
		return pointer, blob.sealed, nil
	}
	s.mu.Lock()
	closed := s.closed
	s.mu.Unlock()
	if blob.chunks == nil || blob.chunks[0] < closed {
		var err error
		if blob.chunks, err = s.writeChunks(ctx, blob.sealed); err != nil {
			return nil, nil, err
		}
	}
	if pointer.Chunks = blob.chunks; p.firstChunk == 0 || blob.chunks[0] < p.firstChunk {
		p.firstChunk = blob.chunks[0]
	}
	return pointer, nil, nil
}

// writeChunks tries until ctx ends. A chunk that is stored twice, or that no job comes to point to, is trimmed.
func (s *Store) writeChunks(ctx context.Context, sealed []byte) ([]uint64, error) {
	var chunks []uint64
	for chunk := range slices.Chunk(sealed, chunkSize) {
		msg := message{subject: events.JobChunkSubject, data: chunk}
		seq, err := s.publish(ctx, msg)
		for ; err != nil; seq, err = s.publish(ctx, msg) {
			if !pause.For(ctx, retryPause) {
				return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
			}
		}
		chunks = append(chunks, seq)
	}
	return chunks, nil
}

// readBlob returns a part of the job as it was sealed. If that has been moved, it reads the record again.
func (s *Store) readBlob(ctx context.Context, r *Record, part part) ([]byte, error) {
	sealed, err := s.readPointer(ctx, part.of(r.Job), part)
	for errors.Is(err, errTrimmed) {
		from := r.at
		if err := s.refresh(ctx, r); err != nil {
			return nil, err
		}
		if r.at == from {
			return nil, fmt.Errorf("%w: a part of it has been trimmed", ErrUnreadable)
		}
		sealed, err = s.readPointer(ctx, part.of(r.Job), part)
	}
	return sealed, err
}

func (s *Store) readPointer(ctx context.Context, pointer *events.JobBlob, part part) ([]byte, error) {
	if len(pointer.GetChunks()) == 0 {
		change, err := s.changeAt(ctx, jobindex.Place{Frame: pointer.GetFrame(), Position: pointer.GetPosition()})
		return part.inline(change), err
	}
	sealed := make([]byte, 0, min(max(pointer.GetBytes(), 0), int64(len(pointer.GetChunks()))*chunkSize))
	for _, seq := range pointer.GetChunks() {
		chunk, err := s.read(ctx, seq)
		if err != nil {
			return nil, err
		}
		sealed = append(sealed, chunk...)
	}
	return sealed, nil
}

func openBlob[T any](ctx context.Context, s *Store, r *Record, part part, box *seal.Box) (*T, error) {
	sealed, err := s.readBlob(ctx, r, part)
	if err != nil {
		return nil, err
	}
	value, err := seal.OpenValue[T](box, sealed, r.GetId())
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreadable, err)
	}
	return value, nil
}

// Request returns the job's call.
func (s *Store) Request(ctx context.Context, r *Record) (*call.Call, error) {
	return openBlob[call.Call](ctx, s, r, requestPart, s.requests)
}

// Result returns the upstream's reply.
func (s *Store) Result(ctx context.Context, r *Record) (*call.Reply, error) {
	if r.GetResult() == nil {
		return nil, ErrNoResult
	}
	return openBlob[call.Reply](ctx, s, r, resultPart, s.results)
}

// CallbackURL returns where the job's outcome goes.
func (s *Store) CallbackURL(r *Record) (call.CallbackURL, error) {
	url, err := seal.OpenValue[call.CallbackURL](s.callbacks, r.GetCallback().GetSealedUrl(), r.GetId())
	if err != nil {
		return call.CallbackURL{}, fmt.Errorf("%w: %w", ErrUnreadable, err)
	}
	return *url, nil
}
