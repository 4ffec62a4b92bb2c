package cli

// onPause does nothing, since Windows has no such signals.
func onPause(func(bool)) (stop func()) { return func() {} }
