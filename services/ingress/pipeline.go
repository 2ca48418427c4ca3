package ingress

import (
	"net/http"

	"mirapi/internal/problem"
)

// handle wraps work in what every request gets: an id, authentication, a problem+json reply if it fails, and its
// events in the journal.
func (s *Service) handle(out http.ResponseWriter, in *http.Request, work func(*request) error) {
	s.disconnectMonitor.Enter()
	defer s.disconnectMonitor.Leave()
	if unread := s.serve(s.begin(out, in), work); unread {
		s.linger(out, in)
	}
	s.disconnectMonitor.StepAside() // net/http encodes a small reply when the handler has returned
}

// serve reports whether it refused the request before its body had been read.
func (s *Service) serve(r *request, work func(*request) error) (unread bool) {
	defer s.finish(r)
	err := s.authenticate(r)
	if err == nil {
		err = work(r)
	}
	if err != nil {
		s.refuse(r, err)
	}
	return err != nil && r.bodyUnread() && r.finished().GetCode() != string(problem.CallerTooSlow)
}

// proxy is the pipeline of an authenticated call. Nothing is sent or stored until every check has passed.
func (s *Service) proxy(r *request) error {
	if err := s.readControls(r); err != nil {
		return err
	}
	if err := s.readBody(r); err != nil {
		return err
	}
	if err := s.guardCards(r); err != nil {
		return err
	}
	// Before idempotency, since a duplicate must show its passphrase before it shares a reply.
	if err := s.planCall(r); err != nil {
		return err
	}
	r.planDeduplication(s.bodyHash)
	s.recordAccepted(r)
	if r.controls.Job != nil {
		return s.acceptJob(r)
	}
	return s.once(r, s.Executor.Execute)
}
