// One atomic for each member builds, but other threads get in between the two.
// Press F5: each score here equals its position, so `gap` should stay 0.

struct Match {
    float score;
    int position;
};

__global__ void record_match(const float *scores, float threshold,
                             Match *found, int *gap, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n && scores[i] > threshold) {
        Match former;
        former.score = atomicExch(&found->score, scores[i]);
        former.position = atomicExch(&found->position, i);
        atomicMax(gap, abs((int)former.score - former.position));
    }
}
