// A bank's books in ordinary C++: classes with virtual functions, strings, and
// the containers and algorithms of the standard library.
#define WORKLOAD_LARGE
#define WORKLOAD_HOSTED
#define _Noreturn __attribute__((noreturn))
#include "support/workload.h"

#include <algorithm>
#include <deque>
#include <map>
#include <memory>
#include <numeric>
#include <string>
#include <unordered_map>
#include <vector>

namespace {

constexpr u32 ACCOUNTS = 8000, POSTINGS = 12000, STATEMENT = 6;

struct Posting {
    std::string payee;
    i64 cents;
};

class Account {
public:
    explicit Account(std::string owner) : owner(std::move(owner)) {}
    virtual ~Account() = default;
    virtual bool can_pay(i64 cents) const { return cents <= balance; }
    virtual i64 interest() const = 0;

    void post(const std::string &payee, i64 cents)
    {
        balance += cents;
        recent.push_back({payee, cents});
        if (recent.size() > STATEMENT)
            recent.erase(recent.begin());
    }

    const std::string owner;
    i64 balance = 0;
    std::vector<Posting> recent;
};

class Current final : public Account {
public:
    using Account::Account;
    bool can_pay(i64 cents) const override { return cents <= balance + 50000; }
    i64 interest() const override { return balance < 0 ? balance / 80 : 0; }
};

class Savings final : public Account {
public:
    using Account::Account;
    i64 interest() const override { return balance / 400; }
};

struct Transfer {
    std::string from, to;
    i64 cents;
};

std::string name_of(u32 number)
{
    static const char *const branches[] = {"north", "harbour", "old-market-square", "university"};
    return std::string(branches[number % 4]) + "/" + std::to_string(number * 7919 % 1000003);
}

class Bank {
public:
    Account &open(const std::string &name)
    {
        auto &account = accounts[name];
        if (!account) {
            if (name.back() < '7')
                account = std::make_unique<Current>(name);
            else
                account = std::make_unique<Savings>(name);
            account->post("opening", 20000);
            issued += 20000;
        }
        return *account;
    }

    // A transfer that cannot be paid waits for the next day.
    void clear(std::deque<Transfer> &waiting)
    {
        for (size_t count = waiting.size(); count; count--, waiting.pop_front()) {
            Transfer transfer = std::move(waiting.front());
            Account &from = open(transfer.from), &to = open(transfer.to);
            if (from.can_pay(transfer.cents)) {
                from.post(to.owner, -transfer.cents);
                to.post(from.owner, transfer.cents);
            } else if ((transfer.cents /= 2) > 1000) {
                waiting.push_back(std::move(transfer));
            }
        }
    }

    u32 close_day()
    {
        std::vector<Account *> ranked;
        std::map<std::string, i64> by_branch;
        for (auto &[name, account] : accounts) {
            issued += account->interest();
            account->balance += account->interest();
            by_branch[name.substr(0, name.find('/'))] += account->balance;
            ranked.push_back(account.get());
        }
        auto add = [](i64 sum, const auto &branch) { return sum + branch.second; };
        require(std::accumulate(by_branch.begin(), by_branch.end(), i64{0}, add) == issued, "the books do not balance");

        // A total order, since the order of the table differs between libraries.
        std::sort(ranked.begin(), ranked.end(), [](const Account *a, const Account *b) {
            return a->balance != b->balance ? a->balance > b->balance : a->owner < b->owner;
        });
        std::map<std::string, i64> payees;
        for (size_t rank = 0; rank < ranked.size() / 8; rank++)
            for (const Posting &posting : ranked[rank]->recent)
                payees[posting.payee] += posting.cents;
        u32 sum = 0;
        for (const auto &[payee, cents] : payees)
            sum = mix_bytes(sum + static_cast<u32>(cents), payee.data(), payee.size());
        return sum;
    }

private:
    std::unordered_map<std::string, std::unique_ptr<Account>> accounts;
    i64 issued = 0;
};

} // namespace

static u32 run(u32 size)
{
    Bank bank;
    std::deque<Transfer> waiting;
    u32 sum = 0;
    for (u32 day = 0; day < size; day++) {
        for (u32 count = 0; count < POSTINGS; count++) {
            u32 from = random_below(ACCOUNTS);
            u32 to = random_below(1 + random_below(ACCOUNTS));
            waiting.push_back({name_of(from), name_of(to), 100 + random_below(30000)});
        }
        bank.clear(waiting);
        sum = mix(sum, bank.close_day());
    }
    return sum;
}

WORKLOAD(ledger, Library, 1, 30, "a bank's books in C++, with maps, strings and virtual calls");
