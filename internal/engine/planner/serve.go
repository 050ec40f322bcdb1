package planner

import (
	"fmt"
	"time"

	"github.com/convcliff/convcliff/cudnn"
	"github.com/convcliff/convcliff/internal/host/worker"
)

const role = "planner"

type request struct {
	Source    Source
	Questions []Question
}

// A reply answers the next questions of a request, in order. A request with no
// questions gets one reply, which says whether the source can be used.
type reply struct {
	Err   string
	About About
	Plans [][]cudnn.Plan
}

func init() {
	var s server
	worker.Serve(role, s.handle)
}

// A server is the worker's side. It holds one cuDNN and one device: those of its first request.
type server struct {
	library *cudnn.Library
	device  *cudnn.Device
}

// replyEvery is how long answers are held back to be sent together.
const replyEvery = 50 * time.Millisecond

func (s *server) handle(r request, send func(reply)) {
	device, err := s.open(r.Source)
	if err != nil {
		send(reply{Err: err.Error()})
		return
	}
	if len(r.Questions) == 0 {
		send(reply{About: About{Version: s.library.Version(), NVRTC: s.library.HasNVRTC()}})
		return
	}
	answers, since := make([][]cudnn.Plan, 0, len(r.Questions)), time.Now()
	for i, q := range r.Questions {
		answers = append(answers, answer(device, q))
		if i == len(r.Questions)-1 || time.Since(since) > replyEvery {
			send(reply{Plans: answers})
			answers, since = answers[:0], time.Now()
		}
	}
}

// answer returns a question's plans. Lost ones do not count towards its depth, since they may stay lost.
func answer(device *cudnn.Device, q Question) (plans []cudnn.Plan) {
	if q.Only != "" {
		if workspace, ok := device.Workspace(q.Problem, q.Only); ok {
			plans = append(plans, cudnn.Plan{Workspace: workspace})
		}
		return plans
	}
	built := 0
	for plan := range device.Ranking(q.Problem) {
		if plans = append(plans, plan); !plan.Lost {
			built++
		}
		if built == q.Depth {
			break
		}
	}
	return plans
}

func (s *server) open(source Source) (*cudnn.Device, error) {
	if s.device != nil {
		return s.device, nil
	}
	if s.library == nil {
		err := cudnn.LoadDriverStub()
		if err == nil {
			s.library, err = cudnn.Load(source.Library)
		}
		if err != nil {
			return nil, err
		}
	}
	device, err := s.library.Describe([]byte(source.Device))
	if err != nil {
		return nil, err
	}
	if err := device.Check(); err != nil {
		device.Close()
		return nil, fmt.Errorf("%w; a part of cuDNN may be damaged, or come from another release on this machine", err)
	}
	s.device = device
	return device, nil
}
