// Package wasm runs libkandev as WebAssembly. Its functions are those of kandev.h.
//
// scripts/go-generate makes kandev.wasm. An error means that the engine stopped in the middle of a call.
//
// Translating the module to Go source would run faster and start at once. But each cold build would take over a
// minute and gigabytes of memory, and each change would add 14 MB to the repository.
package wasm

// Call runs a stateless method.
func Call(method string, request []byte) ([]byte, error) {
	pool, err := shared()
	if err != nil {
		return nil, err
	}
	return pool.call(method, request)
}

func (p *pool) call(method string, request []byte) ([]byte, error) {
	instance, err := p.get()
	if err != nil {
		return nil, err
	}
	defer p.put(instance)
	methodAt, requestAt := instance.pass(method, request)
	return instance.take(instance.invoke("kandev_call", methodAt, requestAt))
}

// Operation has an instance to itself until Drop, so no other caller waits while the host works.
type Operation struct {
	pool     *pool
	instance *instance
	address  uint64
}

// Start begins an operation, which the caller must drop.
func Start(method string, request []byte) (*Operation, error) {
	pool, err := shared()
	if err != nil {
		return nil, err
	}
	instance, err := pool.get()
	if err != nil {
		return nil, err
	}
	methodAt, requestAt := instance.pass(method, request)
	return &Operation{pool, instance, instance.invoke("kandev_start", methodAt, requestAt)}, nil
}

// Next gives the pending request, or how the operation ended.
func (o *Operation) Next() ([]byte, error) {
	return o.instance.take(o.instance.invoke("kandev_next", o.address))
}

// Answer settles the pending request, and gives the next.
func (o *Operation) Answer(answer []byte) ([]byte, error) {
	_, answerAt := o.instance.pass("", answer)
	return o.instance.take(o.instance.invoke("kandev_answer", o.address, answerAt))
}

// Cancel stops the operation from requesting further agent calls.
func (o *Operation) Cancel() { o.instance.invoke("kandev_cancel", o.address) }

// Drop frees the operation, ended or not.
func (o *Operation) Drop() {
	o.instance.invoke("kandev_drop", o.address)
	o.pool.put(o.instance)
}

// InUse counts the instances that a call or an operation holds.
func InUse() int {
	pool, err := shared()
	if err != nil {
		return 0
	}
	return int(pool.open.Load()) - len(pool.idle)
}
