package journal

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"pgregory.net/rapid"

	"mirapi/events"
)

// fill draws a message's fields from its descriptor, so a field that is added to journal.proto is drawn too.
func fill(t *rapid.T, message protoreflect.Message) {
	fields := message.Descriptor().Fields()
	for i := range fields.Len() {
		switch field := fields.Get(i); {
		case !rapid.Bool().Draw(t, "has "+string(field.Name())):
		case field.IsList():
			for range rapid.IntRange(1, 3).Draw(t, "length") {
				message.Mutable(field).List().Append(drawValue(t, field))
			}
		case field.Message() != nil:
			fill(t, message.Mutable(field).Message())
		default:
			message.Set(field, drawValue(t, field))
		}
	}
}

func drawValue(t *rapid.T, field protoreflect.FieldDescriptor) protoreflect.Value {
	name := string(field.Name())
	switch field.Kind() {
	case protoreflect.BoolKind:
		return protoreflect.ValueOf(rapid.Bool().Draw(t, name))
	case protoreflect.EnumKind:
		return protoreflect.ValueOf(protoreflect.EnumNumber(rapid.Int32().Draw(t, name)))
	case protoreflect.Int32Kind:
		return protoreflect.ValueOf(rapid.Int32().Draw(t, name))
	case protoreflect.StringKind:
		return protoreflect.ValueOf(rapid.StringN(0, 200, -1).Draw(t, name))
	case protoreflect.BytesKind:
		return protoreflect.ValueOf(rapid.SliceOfN(rapid.Byte(), 0, 200).Draw(t, name))
	default:
		return protoreflect.ValueOf(rapid.Int64().Draw(t, name))
	}
}

var anyEvent = rapid.Custom(func(t *rapid.T) *events.Event {
	event := new(events.Event)
	fill(t, event.ProtoReflect())
	return event
})

func TestEventsAreEncodedAsProtobufEncodesThem(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		frame := &events.Frame{Events: rapid.SliceOfN(anyEvent, 1, 20).Draw(t, "events")}
		want, err := proto.Marshal(frame)
		require.NoError(t, err)
		var got wire
		for _, event := range frame.GetEvents() {
			got = got.event(event)
		}
		require.Equal(t, want, []byte(got))
	})
}

func TestTextThatIsNotUTF8LeavesTheFrameReadable(t *testing.T) {
	t.Parallel()
	var frame events.Frame
	require.NoError(t, proto.Unmarshal(wire{}.event(&events.Event{Tenant: "a\xffb"}), &frame))
	assert.Equal(t, "a\uFFFDb", frame.GetEvents()[0].GetTenant())
}
