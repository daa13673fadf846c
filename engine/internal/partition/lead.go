package partition

// worker is a goroutine that can be stopped, and started again.
type worker struct{ quit, done chan struct{} }

// start does nothing while it runs.
func (w *worker) start(run func(stop <-chan struct{})) {
	if w.quit != nil {
		return
	}
	quit, done := make(chan struct{}), make(chan struct{})
	w.quit, w.done = quit, done
	go func() {
		defer close(done)
		run(quit)
	}()
}

func (w *worker) stop() {
	if w.quit != nil {
		close(w.quit)
		<-w.done
		*w = worker{}
	}
}

// Start begins to lead: to commit, expire and clean up. It can be called again after Resign.
func (p *Partition) Start(audience Audience) {
	p.leading.Lock()
	defer p.leading.Unlock()
	p.betweenCommits(func() { p.audience = audience })
	p.committer.start(p.commitUntil)
	p.tidier.start(p.tidyUntil)
	p.bell.Ring()
}

// Resign drops the notes and the proposals that wait, without an answer. Once it
// returns the audience is not called, and nothing may be noted or proposed.
func (p *Partition) Resign() {
	p.leading.Lock()
	defer p.leading.Unlock()
	p.committer.stop()
	p.betweenCommits(func() {
		p.audience, p.ranks, p.lastWrite = nil, nil, outcome{}
		p.dropNotes()
		p.State.ReviewExpiry() // as a note of it may be among those
		p.inbox.drop()
		p.batch.entry, p.batch.records, p.taken = nil, nil, nil
		p.isFull.Store(false)
		clear(p.gaps)
	})
}

func (p *Partition) betweenCommits(f func()) {
	p.proposing.Lock()
	defer p.proposing.Unlock()
	p.logging.Lock()
	defer p.logging.Unlock()
	p.Lock()
	defer p.Unlock()
	f()
}
