package mapping

import "errors"

// ErrNotObject means that constants have no object to go into.
var ErrNotObject = errors.New("the body is not a JSON object")

// Merge returns the object in text with the constants, another object, merged in as by RFC 7396: objects merge,
// null removes a key, and any other value replaces what was there. The result has at most limit bytes.
func Merge(text, constants []byte, limit int) ([]byte, error) {
	return newRun(text, limit).mergeConstants(constants)
}

func (r *run) mergeConstants(constants []byte) ([]byte, error) {
	if r.err != nil {
		return nil, r.err
	}
	patch, err := document(constants)
	if err != nil {
		return nil, err
	}
	if !r.root.is('{') || !patch.is('{') {
		return nil, ErrNotObject
	}
	r.restart(r.root)
	r.merge(r.root, patch)
	return r.result()
}

func (r *run) merge(base, patch value) {
	if !patch.is('{') || !r.spend(len(base)) {
		r.write(patch)
		return
	}
	replaced := map[string]value{}
	for key := range r.members(patch) {
		replaced[string(key.name())] = nil
	}
	start := r.begin('{')
	for key, member := range r.members(base) {
		// Every copy of a key goes, however it is escaped, so a caller cannot get a value past a constant.
		name := key.name()
		if _, set := replaced[string(name)]; set {
			replaced[string(name)] = member
			continue
		}
		r.startItem(start, key)
		r.write(member)
	}
	for key, member := range r.members(patch) {
		if !member.isNull() {
			r.startItem(start, key)
			r.merge(replaced[string(key.name())], member)
		}
	}
	r.writeByte('}')
}
