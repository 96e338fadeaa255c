// The corpus's quantized GEMVs in plain C, with no intrinsics. Each loop over the weights of a block is
// written so that clang vectorizes it, and floats may be reassociated, as the kernels' flags allow.
// A short loop that clang unrolled first would stay scalar, which the other pragmas prevent.
#include <stdint.h>

#pragma clang fp reassociate(on)

// Four blocks of 32 activations. Each has a scale, and the sum of its values.
typedef struct {
  struct {
    _Float16 scale, sum;
  } blocks[4];
  int8_t codes[128];
} Q8x4;

typedef struct {
  _Float16 scale;
  int8_t codes[32];
} Q8;

typedef struct {
  _Float16 scale, minimum;
  uint8_t groups[12];
} Header;

typedef struct {
  Header header;
  uint8_t low[128];
} Q4K;

typedef struct {
  Header header;
  uint8_t high[32], low[128];
} Q5K;

typedef struct {
  uint8_t low[128], high[64];
  int8_t scales[16];
  _Float16 scale;
} Q6K;

static inline int dot(const int8_t *a, const int8_t *b, int count) {
  int sum = 0;
  for (int i = 0; i < count; ++i)
    sum += a[i] * b[i];
  return sum;
}

// The product of a block whose codes are unpacked.
static inline float grouped(const Header *header, const int8_t codes[256], const Q8x4 x[2]) {
  const uint8_t *packed = header->groups;
  uint8_t scales[8], minima[8];
  for (int g = 0; g < 4; ++g) {
    scales[g] = packed[g] & 63;
    minima[g] = packed[g + 4] & 63;
    scales[g + 4] = (packed[g + 8] & 15) | packed[g] >> 6 << 4;
    minima[g + 4] = packed[g + 8] >> 4 | packed[g + 4] >> 6 << 4;
  }
  float sum = 0, offset = 0;
  for (int g = 0; g < 8; ++g) {
    int products = dot(codes + 32 * g, x[g / 4].codes + g % 4 * 32, 32);
    sum += (float)x[g / 4].blocks[g % 4].scale * (float)(scales[g] * products);
    offset += (float)x[g / 4].blocks[g % 4].sum * (float)minima[g];
  }
  return (float)header->scale * sum - (float)header->minimum * offset;
}

void q4k(long k, long n, const Q8x4 *x, const Q4K *w, float *restrict y) {
  for (long row = 0; row < n; ++row) {
    float sum = 0;
    for (long b = 0; b < k / 256; ++b, ++w) {
      int8_t codes[256];
      for (int pair = 0; pair < 4; ++pair)
#pragma clang loop unroll(disable)
        for (int i = 0; i < 32; ++i) {
          codes[64 * pair + i] = w->low[32 * pair + i] & 15;
          codes[64 * pair + 32 + i] = w->low[32 * pair + i] >> 4;
        }
      sum += grouped(&w->header, codes, x + 2 * b);
    }
    y[row] = sum;
  }
}

void q5k(long k, long n, const Q8x4 *x, const Q5K *w, float *restrict y) {
  for (long row = 0; row < n; ++row) {
    float sum = 0;
    for (long b = 0; b < k / 256; ++b, ++w) {
      int8_t codes[256];
      for (int pair = 0; pair < 4; ++pair) {
        uint8_t first = 1 << 2 * pair, second = 2 * first;
#pragma clang loop unroll(disable)
        for (int i = 0; i < 32; ++i) {
          uint8_t low = w->low[32 * pair + i];
          codes[64 * pair + i] = (low & 15) | (w->high[i] & first ? 16 : 0);
          codes[64 * pair + 32 + i] = low >> 4 | (w->high[i] & second ? 16 : 0);
        }
      }
      sum += grouped(&w->header, codes, x + 2 * b);
    }
    y[row] = sum;
  }
}

static inline void decode(const Q6K *restrict w, int8_t *restrict codes) {
  for (int half = 0; half < 2; ++half, codes += 128) {
    const uint8_t *low = w->low + 64 * half, *high = w->high + 32 * half;
    for (int i = 0; i < 32; ++i) {
      codes[i] = ((low[i] & 15) | (high[i] & 3) << 4) - 32;
      codes[i + 32] = ((low[i + 32] & 15) | (high[i] >> 2 & 3) << 4) - 32;
      codes[i + 64] = (low[i] >> 4 | (high[i] >> 4 & 3) << 4) - 32;
      codes[i + 96] = (low[i + 32] >> 4 | high[i] >> 6 << 4) - 32;
    }
  }
}

void q6k(long k, long n, const Q8x4 *x, const Q6K *w, float *restrict y) {
  for (long row = 0; row < n; ++row) {
    float sum = 0;
    for (long b = 0; b < k / 256; ++b, ++w) {
      int8_t codes[256];
      decode(w, codes);
      float block = 0;
      for (int g = 0; g < 8; ++g) {
        const Q8x4 *group = &x[2 * b + g / 4];
        const int8_t *own = group->codes + g % 4 * 32;
        int both = w->scales[2 * g] * dot(codes + 32 * g, own, 16) +
                   w->scales[2 * g + 1] * dot(codes + 32 * g + 16, own + 16, 16);
        block += (float)group->blocks[g % 4].scale * (float)both;
      }
      sum += (float)w->scale * block;
    }
    y[row] = sum;
  }
}

void q6k_f32(long k, long n, const float *x, const Q6K *w, float *restrict y) {
  for (long row = 0; row < n; ++row) {
    float sum = 0;
    for (long b = 0; b < k / 256; ++b, ++w) {
      int8_t codes[256];
      decode(w, codes);
      int16_t weights[256];
      for (int g = 0; g < 16; ++g)
#pragma clang loop unroll(disable)
        for (int i = 0; i < 16; ++i)
          weights[16 * g + i] = w->scales[g] * codes[16 * g + i];
      float block = 0;
      for (int i = 0; i < 256; ++i)
        block += weights[i] * x[256 * b + i];
      sum += (float)w->scale * block;
    }
    y[row] = sum;
  }
}

void q8(long k, long n, const Q8x4 *x, const Q8 *w, float *restrict y) {
  for (long row = 0; row < n; ++row) {
    float sum = 0;
    for (long b = 0; b < k / 128; ++b)
      for (int g = 0; g < 4; ++g, ++w)
        sum += (float)w->scale * (float)x[b].blocks[g].scale *
               (float)dot(w->codes, x[b].codes + 32 * g, 32);
    y[row] = sum;
  }
}
