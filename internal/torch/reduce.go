package torch

// Reduce allocates and frees the scratch of a sum or a mean over the first and
// last axes of a dense tensor of the shape (outer, kept, inner). Its elements
// have the given size. The caller has already allocated the result.
func (l *Ledger) Reduce(outer, kept, inner, element int64) {
	l.sumChannels(product{outer, kept, inner, element}, false)
}
