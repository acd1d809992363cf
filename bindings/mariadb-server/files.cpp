#include "bindings/mariadb-server/files.h"

#include "bindings/mariadb-server/pages.h"
#include "bindings/mariadb-server/settings.h"

#include <cinttypes>
#include <filesystem>
#include <map>
#include <mutex>

namespace hopvec_server
{
namespace
{

constexpr uint32_t COMMIT_MS = 10000;
constexpr uint32_t CLOSE_MS = 60000; /* After its table has left the server's caches. */

struct Known {
    std::shared_ptr<File> file;
    Home home;
    unsigned claims = 0;
};

std::string path;
versioned_folder *folder;
std::mutex known_mutex;
std::map<uint64_t, Known> known;

struct Spelling {
    explicit Spelling(uint64_t name)
    {
        snprintf(text, sizeof text, "%016" PRIx64, name);
    }
    char text[17];
};

std::string identity_of(const std::string &frm)
{
    struct stat facts;
    if (stat(frm.c_str(), &facts) != 0)
        return {};
    return std::to_string(facts.st_ino) + " " + std::to_string(facts.st_mtim.tv_sec) + " " +
           std::to_string(facts.st_mtim.tv_nsec);
}

void log_event(const char *name, const char *message)
{
    sql_print_warning("hopvec: %s/%s" VERSIONED_SUFFIX ": %s", path.c_str(), name, message);
}

/* A cache must hold 64 records, and each has the vector and as many bytes of sketches. */
size_t cache_bytes_for(uint32_t dim)
{
    return std::max<size_t>(settings.max_cache_size, 72 * (2 * sizeof(float) * dim + 1024));
}

Known &enter(uint64_t name)
{
    auto file = std::make_shared<File>(name);
    return known.try_emplace(name, Known{file, {}, 0}).first->second;
}

} // namespace

Home Home::of(const TABLE_SHARE *share, Cascades cascades)
{
    std::string frm = std::string(share->normalized_path.str) + reg_ext;
    return {share->db.str,    share->table_name.str, frm,
            identity_of(frm), encryption_of(share),  cascades.leave_strays()};
}

bool Home::is_intact() const
{
    return !frm_identity.empty() && identity_of(frm) == frm_identity;
}

void open_files()
{
    path = (std::filesystem::path(mysql_real_data_home) / settings.dir).string();
    note_huge_pages();
    versioned_options options = {};
    options.path = path.c_str();
    options.commit_ms = COMMIT_MS;
    options.close_ms = CLOSE_MS;
    options.log = log_event;
    check_layer(versioned_folder_open(&options, &folder));
}

void close_files()
{
    for (const Listed &each : list_files())
        if (Held held(*each.file); held.index)
            versioned_flush(held.index, settings.threads);
    versioned_folder_close(folder, true);
    folder = nullptr;
}

/* ---- Homes ----------------------------------------------------------------------------------- */

/* An imported tablespace brings its source's name. Whichever table comes second takes another. */
std::shared_ptr<File> claim(uint64_t name, const Home &home)
{
    std::lock_guard<std::mutex> lock(known_mutex);
    Known &wanted = enter(name);
    if (wanted.home.frm != home.frm && (wanted.claims || wanted.home.is_intact()))
        return nullptr;
    for (auto &[other_name, other] : known)
        if (other.home.frm == home.frm)
            other.home.frm_identity.clear();
    wanted.home = home;
    wanted.claims++;
    return wanted.file;
}

void unclaim(const File &file)
{
    std::lock_guard<std::mutex> lock(known_mutex);
    known.at(file.name).claims--;
}

void find_old_files()
{
    std::error_code missing;
    for (const auto &each : std::filesystem::directory_iterator(path, missing)) {
        uint64_t name = strtoull(each.path().stem().c_str(), nullptr, 16);
        std::lock_guard<std::mutex> lock(known_mutex);
        if (each.path().filename() == std::string(Spelling(name).text) + VERSIONED_SUFFIX &&
            !known.count(name))
            enter(name).file->needs_upkeep = false;
    }
}

std::vector<Listed> list_files()
{
    std::vector<Listed> files;
    std::lock_guard<std::mutex> lock(known_mutex);
    files.reserve(known.size());
    for (const auto &[name, each] : known)
        files.push_back({each.file, each.home, each.claims > 0});
    return files;
}

void drop(const File &file)
{
    Spelling name(file.name);
    if (versioned_drop(folder, name.text) != HOPVEC_OK)
        log_event(name.text, versioned_last_error());
}

void forget_if_unclaimed(const Listed &listed)
{
    {
        std::lock_guard<std::mutex> lock(known_mutex);
        auto place = known.find(listed.file->name);
        if (place == known.end() || place->second.claims || place->second.home.is_intact())
            return;
        known.erase(place);
    }
    drop(*listed.file);
}

/* ---- Open indexes ---------------------------------------------------------------------------- */

Held::Held(File &file, const hopvec_options &shape)
{
    static std::once_flag once;
    std::call_once(once, allow_huge_pages);
    Spelling name(file.name);
    hopvec_options options = shape;
    options.cache_bytes = cache_bytes_for(shape.dim);
    options.pages = static_cast<hopvec_pages>(settings.pages);
    hopvec_status status = versioned_acquire(folder, name.text, &options, &index);
    if (status != HOPVEC_OK && (mkdir(path.c_str(), my_umask_dir) == 0 || errno == EEXIST))
        status = versioned_acquire(folder, name.text, &options, &index);
    check_layer(status);
    uint64_t token = versioned_token(index);
    if (file.token.load(std::memory_order_relaxed) != token) {
        file.token = token;
        resize_cache(); /* The setting may have changed while it opened. */
    }
}

Held::Held(const File &file) : index(versioned_acquire_again(folder, file.token))
{
}

Held::~Held()
{
    if (index)
        versioned_release(index);
}

void Held::resize_cache() const
{
    hopvec_index *graph = versioned_hopvec(index);
    if (hopvec_cache_resize(hopvec_index_cache(graph), cache_bytes_for(hopvec_dim(graph))) !=
        HOPVEC_OK)
        sql_print_warning("hopvec: cannot resize a cache: %s", hopvec_last_error());
}

uint64_t random_number()
{
    uint64_t number = 0;
    if (my_random_bytes(reinterpret_cast<uchar *>(&number), sizeof number) != 0)
        throw Failure{HA_ERR_GENERIC, "the system gives no random numbers"};
    return number % INT64_MAX + 1;
}

} // namespace hopvec_server
