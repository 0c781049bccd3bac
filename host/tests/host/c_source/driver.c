/* Reads rows of inputs, and prints a line of JSON for each: the statuses, and each output's answers. */
#include <stdio.h>

#include "model.h"

static int read_row(REAL *x) {
    for (int i = 0; i < MODEL_INPUTS; i++) {
        double value;
        if (scanf("%lf", &value) != 1) return 0;
        x[i] = (REAL)value;
    }
    return 1;
}

#ifdef ERROR_BARS
static void list(const REAL *values, int count) {
    for (int i = 0; i < count; i++) printf(", %.17g", (double)values[i]);
}
#endif

int main(void) {
    REAL x[MODEL_INPUTS], means[MODEL_OUTPUTS] = {0};
    while (read_row(x)) {
        printf("[[%d", model_mean(x, means));
#ifdef ERROR_BARS
        static model_prediction answers[MODEL_OUTPUTS];
        static model_gradients slopes[MODEL_OUTPUTS];
        printf(", %d, %d", model_predict(x, answers), model_slopes(x, slopes));
#endif
        for (int i = 0; i < MODEL_OUTPUTS; i++) {
            printf("], [%.17g", (double)means[i]);
#ifdef ERROR_BARS
            const REAL own[] = {answers[i].mean, answers[i].std, answers[i].latent_std};
            list(own, 3);
            list(slopes[i].mean, MODEL_INPUTS);
            list(slopes[i].std, MODEL_INPUTS);
            list(slopes[i].latent_std, MODEL_INPUTS);
#endif
        }
        puts("]]");
    }
    return model_self_test();
}
