/*
 * The MPI job of `provision verify`.  Usage: mpi-check RANKS SECONDS
 *
 * Each rank exchanges messages of 1 byte to 5 MiB with ranks on other hosts and on its own, and checks every byte.
 * Then all ranks check a collective, and each host measures latency and bandwidth to the next.
 * Lines that start with "provision-mpi" say how far each rank got.
 */
#define _POSIX_C_SOURCE 200809L
#include <mpi.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { HOST_BYTES = 128, BUFFER_BYTES = 6 << 20, BULK_BYTES = 4 << 20, SUMS = 1024 };
enum { TAG_CHECKED, TAG_MORE, TAG_LAST, TAG_READY, TAG_RELEASE };

static int rank = -1, ranks;
static char host[HOST_BYTES];
static char (*hosts)[HOST_BYTES];
static unsigned char *outgoing, *incoming, *expected;
/* Bytes to and from other hosts: what the RDMA counters must show. */
static long long sent, received;

static void mark(const char *name, const char *format, ...) {
  char details[256];
  va_list values;
  va_start(values, format);
  vsnprintf(details, sizeof details, format, values);
  va_end(values);
  printf("provision-mpi %s host=%s %s\n", name, host, details);
  fflush(stdout);
}

#define FAIL(...) (mark("error", __VA_ARGS__), MPI_Abort(MPI_COMM_WORLD, 1), exit(1))

static void *allocate(size_t bytes) {
  void *memory = malloc(bytes);
  if (!memory) FAIL("rank %d is out of memory", rank);
  return memory;
}

/* Fresh machines may share a host name, and containers share a boot id. */
static void name_host(void) {
  char name[65] = "", boot[37] = "";
  FILE *file = fopen("/proc/sys/kernel/random/boot_id", "r");
  if (file) {
    if (!fgets(boot, sizeof boot, file)) boot[0] = '\0';
    fclose(file);
  }
  gethostname(name, sizeof name - 1);
  snprintf(host, sizeof host, "%s/%s", name, boot);
}

static int is_local(int other) { return strcmp(hosts[other], host) == 0; }

/* A rank that has waited a while stops spinning, which leaves the CPU to those that work. */
static void await(MPI_Request *request, MPI_Status *status) {
  const struct timespec nap = {0, 1000000};
  const double start = MPI_Wtime();
  for (int done = 0; MPI_Test(request, &done, status) == MPI_SUCCESS && !done;) {
    if (MPI_Wtime() - start > 0.005) nanosleep(&nap, NULL);
  }
}

/* The content depends on sender, size and position, so a misplaced or stale block shows. */
static void fill(unsigned char *buffer, int bytes, int sender) {
  uint64_t word = ((uint64_t)sender << 32 | (uint64_t)bytes) * 0x9e3779b97f4a7c15u;
  for (int at = 0; at < bytes; at += sizeof word) {
    word = word * 6364136223846793005u + 1442695040888963407u;
    memcpy(buffer + at, &word, sizeof word);
  }
}

static void check_incoming(int bytes, int sender) {
  if (memcmp(incoming, expected, bytes) == 0) return;
  int at = 0;
  while (incoming[at] == expected[at]) at++;
  FAIL("rank %d received a wrong byte from rank %d, at offset %d of %d", rank, sender, at, bytes);
}

static void exchange(int to, int from, int bytes) {
  MPI_Request sending, receiving;
  MPI_Status status;
  int count;
  fill(outgoing, bytes, rank);
  fill(expected, bytes, from);
  memset(incoming, ~expected[0], bytes);
  MPI_Irecv(incoming, BUFFER_BYTES, MPI_BYTE, from, TAG_CHECKED, MPI_COMM_WORLD, &receiving);
  MPI_Isend(outgoing, bytes, MPI_BYTE, to, TAG_CHECKED, MPI_COMM_WORLD, &sending);
  await(&receiving, &status);
  await(&sending, MPI_STATUS_IGNORE);
  MPI_Get_count(&status, MPI_BYTE, &count);
  if (count != bytes) FAIL("rank %d received %d bytes from rank %d, expected %d", rank, count, from, bytes);
  check_incoming(bytes, from);
  if (!is_local(to)) sent += bytes;
  if (!is_local(from)) received += bytes;
}

/* Passes messages of every size around the ring of the ranks in this rank's group. */
static void ring(const int *group, const char *name) {
  int to = rank, from = rank;
  do to = (to + 1) % ranks; while (group[to] != group[rank]);
  do from = (from + ranks - 1) % ranks; while (group[from] != group[rank]);
  if (to == rank) return;
  double marked = 0;
  for (int bytes = 1; bytes <= BUFFER_BYTES; bytes = 4 * bytes + 1) {
    exchange(to, from, bytes);
    /* On a slow network, silence would be taken for a hang. */
    if (bytes == 1 || MPI_Wtime() - marked > 1) {
      mark("message", "rank=%d ring=%s bytes=%d", rank, name, bytes);
      marked = MPI_Wtime();
    }
  }
}

/* However the launcher placed the ranks, the first ranks of all hosts form a ring, and so do the second ones. */
static void check_messages(void) {
  int *place = allocate(ranks * sizeof *place), *local = allocate(ranks * sizeof *local);
  for (int one = 0; one < ranks; one++) {
    local[one] = is_local(one);
    place[one] = 0;
    for (int earlier = 0; earlier < one; earlier++) place[one] += strcmp(hosts[earlier], hosts[one]) == 0;
  }
  ring(place, "across");
  ring(local, "within");
  free(place);
  free(local);
}

static void check_collective(void) {
  long long terms[SUMS], sums[SUMS];
  for (int at = 0; at < SUMS; at++) terms[at] = (rank + 1LL) * (at + 1);
  MPI_Allreduce(terms, sums, SUMS, MPI_LONG_LONG, MPI_SUM, MPI_COMM_WORLD);
  for (int at = 0; at < SUMS; at++) {
    const long long right = ranks * (ranks + 1LL) / 2 * (at + 1);
    if (sums[at] != right) FAIL("MPI_Allreduce gave rank %d the sum %lld, expected %lld", rank, sums[at], right);
  }
}

/* The sender's side: the fastest of at most `most` round trips, in seconds. It stops early on a slow network. */
static double time_round_trips(int peer, int bytes, int most) {
  const double start = MPI_Wtime();
  double best = 1e9;
  fill(outgoing, bytes, rank);
  for (int trip = 1, last = 0; !last; trip++) {
    const double before = MPI_Wtime();
    last = trip == most || before - start > 0.1;
    MPI_Send(outgoing, bytes, MPI_BYTE, peer, last ? TAG_LAST : TAG_MORE, MPI_COMM_WORLD);
    MPI_Recv(incoming, 0, MPI_BYTE, peer, TAG_MORE, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    const double took = MPI_Wtime() - before;
    if (took < best) best = took;
    sent += bytes;
  }
  return best;
}

static void answer_round_trips(int peer, int bytes) {
  MPI_Status status;
  fill(expected, bytes, peer);
  do {
    MPI_Recv(incoming, bytes, MPI_BYTE, peer, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
    MPI_Send(outgoing, 0, MPI_BYTE, peer, TAG_MORE, MPI_COMM_WORLD);
    received += bytes;
  } while (status.MPI_TAG != TAG_LAST);
  check_incoming(bytes, peer);
}

/* The peer may still be busy with its other neighbour, and that wait must neither spin nor be timed. */
static void meet(int peer) {
  MPI_Request sending, receiving;
  MPI_Irecv(incoming, 0, MPI_BYTE, peer, TAG_READY, MPI_COMM_WORLD, &receiving);
  MPI_Isend(outgoing, 0, MPI_BYTE, peer, TAG_READY, MPI_COMM_WORLD, &sending);
  await(&receiving, MPI_STATUS_IGNORE);
  await(&sending, MPI_STATUS_IGNORE);
}

static void measure_to(int peer) {
  meet(peer);
  const double small = time_round_trips(peer, 1, 100), bulk = time_round_trips(peer, BULK_BYTES, 20);
  mark("speed", "microseconds=%.3f gbps=%.4f peer=%s", small / 2 * 1e6, BULK_BYTES * 8 / bulk / 1e9, hosts[peer]);
}

static void answer(int peer) {
  meet(peer);
  answer_round_trips(peer, 1);
  answer_round_trips(peer, BULK_BYTES);
}

/* The hosts' first ranks form a ring. Every second one sends first, so that no port is in two measurements at once. */
static void measure(void) {
  int *firsts = allocate(ranks * sizeof *firsts), count = 0, place = -1;
  for (int one = 0; one < ranks; one++) {
    int known = 0;
    while (known < count && strcmp(hosts[firsts[known]], hosts[one]) != 0) known++;
    if (known < count) continue;
    if (one == rank) place = count;
    firsts[count++] = one;
  }
  if (place >= 0 && count > 1) {
    const int next = firsts[(place + 1) % count], previous = firsts[(place + count - 1) % count];
    if (place % 2 == 0 && place + 1 < count) measure_to(next), answer(previous);
    else answer(previous), measure_to(next);
  }
  free(firsts);
}

/* Idle ranks would spin in MPI_Finalize during the measurement, so they wait for word from rank 0, down a tree. */
static void release(void) {
  if (rank > 0) {
    MPI_Request request;
    MPI_Irecv(incoming, 0, MPI_BYTE, (rank - 1) / 2, TAG_RELEASE, MPI_COMM_WORLD, &request);
    await(&request, MPI_STATUS_IGNORE);
  }
  for (int child = 2 * rank + 1; child <= 2 * rank + 2 && child < ranks; child++) {
    MPI_Send(outgoing, 0, MPI_BYTE, child, TAG_RELEASE, MPI_COMM_WORLD);
  }
}

int main(int argc, char **argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: %s RANKS SECONDS\n", argv[0]);
    return 2;
  }
  const int wanted = atoi(argv[1]);
  /* Ends this rank even if its launcher is gone. */
  alarm(atoi(argv[2]));
  name_host();
  mark("started", "pid=%ld", (long)getpid());

  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  mark("init", "rank=%d ranks=%d", rank, ranks);
  if (ranks != wanted) FAIL("the world size is %d, expected %d", ranks, wanted);

  outgoing = allocate(BUFFER_BYTES);
  incoming = allocate(BUFFER_BYTES);
  expected = allocate(BUFFER_BYTES);
  hosts = allocate((size_t)ranks * HOST_BYTES);
  MPI_Allgather(host, HOST_BYTES, MPI_CHAR, hosts, HOST_BYTES, MPI_CHAR, MPI_COMM_WORLD);

  check_messages();
  check_collective();
  measure();
  release();
  mark("done", "rank=%d sent=%lld received=%lld", rank, sent, received);
  MPI_Finalize();
  return 0;
}
