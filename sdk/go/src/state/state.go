// Package state keeps a little data that outlives the call, in the target's checkpoint. Each change costs a write.
package state

import (
	"encoding/json"

	"trimsail/internal/wire"
	host "trimsail/internal/wit/trimsail_host_state"

	types "go.bytecodealliance.org/pkg/wit/types"
)

// Load gives what was saved last. State that does not decode as a T, as after an upgrade, counts as none.
func Load[T any]() (value T, ok bool) {
	var decoded T
	if text, ok := LoadText(); !ok || json.Unmarshal([]byte(text), &decoded) != nil {
		return value, false
	}
	return decoded, true
}

// Save replaces the state with a value's JSON. It is kept only if the call returns a decision.
func Save(value any) error {
	text, err := json.Marshal(value)
	if err == nil {
		SaveText(string(text))
	}
	return err
}

// LoadText gives what was saved last, as text.
func LoadText() (text string, ok bool) {
	saved := host.Load()
	return saved.SomeOr(""), saved.IsSome()
}

// SaveText replaces the state with text.
func SaveText(text string) { host.Save(types.Some(wire.Text(text))) }

// Clear removes the state.
func Clear() { host.Save(types.None[string]()) }
