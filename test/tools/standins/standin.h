// What the stand-ins for GPU libraries share. Their state is files in $STANDIN_FOLDER.
#pragma once

#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(condition)                                                                         \
  do {                                                                                             \
    if (!(condition)) {                                                                            \
      fprintf(stderr, "stand-in: %s needs %s\n", __func__, #condition);                            \
      abort();                                                                                     \
    }                                                                                              \
  } while (0)

static FILE *open_file(const char *kind, size_t number, const char *mode) {
  char path[4096];
  snprintf(path, sizeof path, "%s/%s%.0zu", getenv("STANDIN_FOLDER"), kind, number);
  FILE *file = fopen(path, mode);
  REQUIRE(file);
  return file;
}

static void save(const char *kind, size_t number, const void *bytes, size_t size) {
  FILE *file = open_file(kind, number, "wb");
  REQUIRE(fwrite(bytes, 1, size, file) == size);
  fclose(file);
}

static void note(const char *call) {
  FILE *log = open_file("log", 0, "a");
  fprintf(log, "%s\n", call);
  fclose(log);
}

// Besides the default stream there is one that never waits for it, nor it for that one. Work on one
// of the two needs the other to be idle, since a client's copies and launches depend on each other.
static int is_busy[2];

static void *new_stream(void) { return is_busy; }

static void queue_on(void *stream) {
  REQUIRE(!stream || stream == new_stream());
  REQUIRE(!is_busy[!stream]);
  is_busy[!!stream] = 1;
  if (stream) note("on-stream");
}

static void finish_streams(void) { is_busy[0] = is_busy[1] = 0; }

// The device's clock, in milliseconds. A launch takes 2, and nothing else takes any.
static float device_time;
enum { LaunchTime = 2 };

// An event holds the time at which it was recorded, and is negative until then.
static float *new_event(void) {
  float *event = malloc(sizeof *event);
  *event = -1;
  return event;
}
