// The two members fill 64 bits, so one atomic exchanges both. A larger struct
// needs a lock: see the demo struct-update.

union Match {
    struct {
        float score;
        int position;
    } members;
    unsigned long long bits;
};

__global__ void record_match(const float *scores, float threshold,
                             unsigned long long *found, int *gap, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n && scores[i] > threshold) {
        Match mine = {{scores[i], i}}, former;
        former.bits = atomicExch(found, mine.bits);
        atomicMax(gap, abs((int)former.members.score - former.members.position));
    }
}
