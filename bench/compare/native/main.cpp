// Times hopvec and hnswlib from native code, by the method of ../timing.py.
// Each line of input is "hopvec|hnswlib K EF"; each line of output is its recall and speed.
#include <hnswlib/hnswlib.h>
#include <hopvec.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <functional>
#include <iostream>
#include <memory>
#include <numeric>
#include <set>
#include <string>
#include <vector>

namespace
{

constexpr size_t sweep_bytes = size_t{256} << 20;
constexpr size_t warming_queries = 50;
constexpr double min_run_seconds = 0.06;

// The first rows of an .fbin or .ibin file, on a little-endian machine like hnswlib's own files.
template <typename Value> struct Matrix {
    size_t rows = 0;
    size_t columns = 0;
    std::vector<Value> values;

    Matrix(const std::string &path, size_t max_rows)
    {
        std::ifstream file(path, std::ios::binary);
        uint32_t shape[2] = {0, 0};
        file.read(reinterpret_cast<char *>(shape), sizeof shape);
        rows = std::min<size_t>(shape[0], max_rows);
        columns = shape[1];
        values.resize(rows * columns);
        file.read(reinterpret_cast<char *>(values.data()),
                  static_cast<std::streamsize>(values.size() * sizeof(Value)));
        if (!file)
            throw std::runtime_error(path + ": cannot read it");
    }

    const Value *row(size_t number) const
    {
        return &values[number * columns];
    }
};

using Search = std::function<void(const float *query, uint64_t *ids)>;

void require(hopvec_status status)
{
    if (status != HOPVEC_OK)
        throw std::runtime_error(hopvec_last_error());
}

Search hopvec_searcher(hopvec_index *index, size_t k, uint32_t ef)
{
    hopvec_search_options options = HOPVEC_SEARCH_OPTIONS_INIT;
    options.ef = ef;
    return [=, dim = hopvec_dim(index), distances = std::vector<float>(k)](const float *query,
                                                                           uint64_t *ids) mutable {
        size_t found = 0;
        require(hopvec_search(index, query, dim, k, &options, ids, distances.data(), &found));
    };
}

Search hnswlib_searcher(hnswlib::HierarchicalNSW<float> &index, size_t k, uint32_t ef)
{
    index.setEf(ef);
    return [&index, k](const float *query, uint64_t *ids) {
        for (auto found = index.searchKnn(query, k); !found.empty(); found.pop())
            ids[found.size() - 1] = found.top().second;
    };
}

struct Stopwatch {
    Matrix<float> warming;
    Matrix<float> queries;
    Matrix<uint32_t> truth;
    std::vector<uint64_t> sweep = std::vector<uint64_t>(sweep_bytes / sizeof(uint64_t), 1);
    volatile uint64_t swept = 0;

    double one_pass(const Search &search, size_t k, uint64_t *ids)
    {
        swept = std::accumulate(sweep.begin(), sweep.end(), uint64_t{0});
        for (size_t row = 0; row < warming.rows; row++)
            search(warming.row(row), ids);
        auto started = std::chrono::steady_clock::now();
        for (size_t row = 0; row < queries.rows; row++)
            search(queries.row(row), ids + row * k);
        return std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count();
    }

    void report(const Search &search, size_t k)
    {
        if (k > truth.columns || truth.rows < queries.rows)
            throw std::runtime_error("the truth file is too small");
        std::vector<uint64_t> ids(queries.rows * k, UINT64_MAX);
        double seconds = 0;
        double searches = 0;
        for (; seconds < min_run_seconds; searches += static_cast<double>(queries.rows))
            seconds += one_pass(search, k, ids.data());
        double hits = 0;
        for (size_t row = 0; row < queries.rows; row++) {
            std::set<uint64_t> found(ids.data() + row * k, ids.data() + (row + 1) * k);
            for (size_t rank = 0; rank < k; rank++)
                hits += static_cast<double>(found.count(truth.row(row)[rank]));
        }
        std::cout << hits / static_cast<double>(ids.size()) << ' ' << searches / seconds << '\n';
    }
};

void compare(const std::string &data, const char *our_path, const char *their_path, size_t queries,
             const std::string &metric)
{
    Stopwatch stopwatch{{data + "-base.fbin", warming_queries},
                        {data + "-query.fbin", queries},
                        {data + "-truth.ibin", queries}};

    hopvec_options options = HOPVEC_OPTIONS_INIT;
    options.read_only = true;
    options.cache_bytes = 2 * std::filesystem::file_size(our_path);
    hopvec_index *ours = nullptr;
    require(hopvec_open(our_path, &options, &ours));
    std::unique_ptr<hopvec_index, decltype(&hopvec_close)> closer(ours, hopvec_close);
    require(hopvec_warm(ours, nullptr));

    // Under cosine hnswlib stores unit vectors, which any query's inner products put in order.
    hnswlib::L2Space euclidean(stopwatch.queries.columns);
    hnswlib::InnerProductSpace inner_product(stopwatch.queries.columns);
    hnswlib::SpaceInterface<float> *space = &inner_product;
    if (metric == "l2")
        space = &euclidean;
    hnswlib::HierarchicalNSW<float> theirs(space, their_path);

    std::string system;
    size_t k = 0;
    uint32_t ef = 0;
    while (std::cin >> system >> k >> ef)
        stopwatch.report(
            system == "hopvec" ? hopvec_searcher(ours, k, ef) : hnswlib_searcher(theirs, k, ef), k);
}

} // namespace

int main(int argc, char **argv)
{
    if (argc != 6) {
        std::cerr
            << "usage: compare-native DATA-PREFIX HOPVEC-INDEX HNSWLIB-INDEX QUERIES METRIC\n";
        return 2;
    }
    try {
        compare(argv[1], argv[2], argv[3], std::stoul(argv[4]), argv[5]);
    } catch (const std::exception &error) {
        std::cerr << "compare-native: " << error.what() << '\n';
        return 1;
    }
    return 0;
}
