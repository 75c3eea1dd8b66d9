// The threads that do requests' work, and the bounded queue before them. The first worker has the
// OpenMP team: a lone request goes to it and gets every thread, less one for each request that
// runs beside it.
#pragma once

#include "server/http/request.h"

typedef struct gf_workers gf_workers;

// Sets the server's workers, which live in the service's arena; returns once all are ready.
gf_status gf_workers_start(struct gf_server *server);

// Cancels what is queued or running and waits for the threads. Takes null, and a second call.
void gf_workers_stop(gf_workers *pool);

// Suspends the connection, which resumes when the request is done; or refuses the request.
gf_status gf_workers_submit(gf_workers *pool, gf_request *request);

// The refusal that a request would get now.
gf_status gf_workers_check_room(gf_workers *pool);

// Ends queued requests whose deadline has passed, and cancels those whose client has hung up.
// Returns whether it needs calling again soon; if not, the watch is woken when that changes.
bool gf_workers_check_requests(gf_workers *pool);

void gf_workers_measure(gf_workers *pool, int *busy, int *queued);
