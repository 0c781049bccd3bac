/* A load cell whose zero moves with temperature. The model takes that zero off each reading, warns when the
   temperature is one that it was not calibrated at, and raises an alarm when the empty scale reads wrong. */
#include <math.h>
#include <stdbool.h>
#include <stdio.h>

#include "zero.h"

#define GRAMS_PER_COUNT 0.5f
#define ALARM_AT 4.0f /* standard deviations */

typedef struct {
    float temperature_c, counts;
    bool is_empty;
} sample;

/* On a board these come from the ADC. */
static const sample SAMPLES[] = {
    {21, 1243, true}, {40, 2381, false}, {85, 1900, false}, {21, 1310, true}, {NAN, 1240, true},
};

static void weigh(sample now) {
    zero_prediction zero;
    int status = zero_predict(&now.temperature_c, &zero);
    if (status < 0) {
        puts("ALARM: the thermometer has failed");
    } else if (status == 1) {
        printf("ALARM: %.0f C is outside the calibration\n", now.temperature_c);
    } else if (now.is_empty && fabsf(zero_surprise(&zero, now.counts)) > ALARM_AT) {
        printf("ALARM: the empty scale reads %.0f counts, not %.0f\n", now.counts, zero.mean);
    } else {
        printf("%.0f g, give or take %.0f\n", GRAMS_PER_COUNT * (now.counts - zero.mean), GRAMS_PER_COUNT * zero.std);
    }
}

int main(void) {
    if (zero_self_test() != 0) return 1;
    for (size_t i = 0; i < sizeof SAMPLES / sizeof *SAMPLES; i++) weigh(SAMPLES[i]);
    return 0;
}
