package job_test

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/errand/errand/internal/job"
	"github.com/errand/errand/store"
)

func TestLaneSurvivesStorage(t *testing.T) {
	name := rapid.StringN(1, -1, 255).Filter(func(s string) bool { return !strings.Contains(s, "\x00") })
	rapid.Check(t, func(t *rapid.T) {
		lane := job.Lane{Queue: name.Draw(t, "queue"), Task: name.Draw(t, "task"), Priority: rapid.Int().Draw(t, "priority")}
		if got := job.ParseLane(lane.Name()); got != lane {
			t.Fatalf("got %+v", got)
		}
	})
}

func TestEachFieldOfMetaIsStoredOnItsOwn(t *testing.T) {
	for _, field := range reflect.VisibleFields(reflect.TypeFor[job.Meta]()) {
		var meta job.Meta
		switch value := reflect.ValueOf(&meta).Elem().FieldByIndex(field.Index); value.Kind() {
		case reflect.String:
			value.SetString("x")
		case reflect.Bool:
			value.SetBool(true)
		case reflect.Struct: // its fields come next
		case reflect.Map:
			meta.Steps = map[string]json.RawMessage{"x": []byte("1")}
		case reflect.Slice:
			if value.Set(reflect.MakeSlice(field.Type, 1, 1)); field.Type.Elem().Kind() == reflect.Uint8 {
				value.SetBytes([]byte("1"))
			}
		case reflect.Pointer:
			value.Set(reflect.New(field.Type.Elem()))
		default:
			value.SetInt(1)
		}
		got, err := job.Decode(store.Job{Lane: "q\x00t\x000", Meta: meta.Encode()})
		if err != nil || !reflect.DeepEqual(got.Meta, meta) {
			t.Errorf("%s reads back as %+v, %v", field.Name, got.Meta, err)
		}
	}
}

func TestIDsAscend(t *testing.T) {
	ids := make([]string, 10_000)
	for i := range ids {
		ids[i] = job.NewID()
	}
	if !slices.IsSorted(ids) || len(slices.Compact(ids)) != 10_000 {
		t.Fatal("the IDs are out of order, or repeat")
	}
}

func FuzzDecode(f *testing.F) {
	f.Add("q\x00t\x00-5", []byte(`{"key":"aw==","tries":2,"failures":[{"attempt":1,"at":5,"error":"e"}]}`))
	f.Add("q\x00\x00", []byte(`{"tries":`))
	f.Fuzz(func(t *testing.T, lane string, meta []byte) {
		// However corrupt it was, a job that has been set aside reads cleanly.
		j, _ := job.Decode(store.Job{Lane: lane, Meta: meta})
		edit := j.Move(store.Failed, store.When{})
		if again, err := job.Decode(store.Job{Lane: edit.Lane, Meta: edit.Meta}); err != nil || again.Lane != j.Lane {
			t.Fatalf("%+v reads back as %+v, %v", j, again, err)
		}
	})
}
