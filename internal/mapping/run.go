package mapping

import "errors"

// Why rules could not be applied to a valid document.
var (
	ErrTooLarge = errors.New("the mapped body would be too large")
	ErrTooSlow  = errors.New("the body is too large for this many rules")
	ErrNoPlace  = errors.New("a destination lies inside a value that is not an object or an array as the rule needs")
)

const (
	// A result may be growth times its document, plus slack. A root field repeated in every row could square it.
	growth = 16
	slack  = 1 << 20
	// maxWork is a second or two of one core, counted in bytes passed over. Visiting a row costs about rowWork.
	maxWork = 1 << 30
	rowWork = 8
)

// run is one pass over one document. It keeps its first error, and its loops stop on it.
type run struct {
	root  value
	out   []byte
	limit int
	work  int
	err   error
	// measured holds the latest container that first measured, and then some large ones.
	measured [8]value
	large    int
}

func newRun(text []byte, limit int) *run {
	r := runOver(text, limit)
	r.root, r.err = document(text)
	return r
}

// runOver is newRun for a text that needs no check.
func runOver(root value, limit int) *run {
	return &run{root: root, limit: min(limit, growth*len(root)+slack)}
}

// restart gives the run an empty output, with room for one that is about as long as like.
func (r *run) restart(like []byte) { r.out = make([]byte, 0, min(len(like)+len(like)/16+64, r.limit)) }

func (r *run) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

// spend counts work, and reports whether the run may go on.
func (r *run) spend(work int) bool {
	if r.work += work; r.work > maxWork {
		r.fail(ErrTooSlow)
	}
	return r.err == nil
}

// follow returns the value at a path without loops, and the object or array that holds it.
func (r *run) follow(from value, steps path) (found, holder value) {
	found = from
	for _, s := range steps {
		if !r.spend(len(found) + 1) {
			return nil, nil
		}
		found, holder = r.child(found, s), found
	}
	return found, holder
}

func (r *run) write(text []byte) {
	size := len(r.out) + len(text)
	if size > r.limit {
		r.fail(ErrTooLarge)
	}
	if !r.spend(len(text)) {
		return
	}
	if size > cap(r.out) { // append would grow a large buffer by quarters, and copy it five times over
		r.out = append(make([]byte, 0, min(max(2*cap(r.out), size+256), r.limit)), r.out...)
	}
	r.out = append(r.out, text...)
}

func (r *run) writeByte(c byte) {
	if len(r.out) == cap(r.out) { // which is never past the limit
		r.write([]byte{c})
		return
	}
	r.out = append(r.out, c)
}

// startItem writes what goes before an item of the container whose bracket is at start. key is nil in an array.
// It returns the mark to which the output is cut back if the item turns out to be empty.
func (r *run) startItem(start int, key value) (mark int) {
	if mark = len(r.out); mark > start+1 {
		r.writeByte(',')
	}
	if key != nil {
		r.write(key)
		r.writeByte(':')
	}
	return mark
}

// begin writes a container's bracket, and returns where it is.
func (r *run) begin(bracket byte) (start int) {
	start = len(r.out)
	r.writeByte(bracket)
	return start
}

// end closes a container that is to be kept, and otherwise takes it back. It returns keep.
func (r *run) end(start int, bracket byte, keep bool) bool {
	if keep {
		r.writeByte(bracket)
	} else {
		r.out = r.out[:start]
	}
	return keep
}

func (r *run) result() ([]byte, error) {
	if r.err != nil {
		return nil, r.err
	}
	return r.out, nil
}
