#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "adapter/error.h"
#include "base/non_movable.h"
#include "dapl/core/handle.h"

namespace dapple {

class Ia;

// Anything that a program holds a handle to. Its IA's control lock guards it, except where noted.
class Object : NonMovable {
public:
    virtual ~Object() { retire(); }

    DAT_HANDLE handle() const noexcept { return &header_; }
    Kind kind() const noexcept { return kind_; }
    Ia& ia() const noexcept { return ia_; }
    std::uint32_t users() const noexcept { return users_; }
    bool in_use() const noexcept { return users_ != 0; }

    // Makes the handle valid, once the object is whole.
    void publish(const DAT_PROVIDER& table) noexcept {
        header_.table = &table;
        header_.consumer_context.store(0, std::memory_order_relaxed);  // published below
        reinstate();
    }
    // Release pairs with the acquire in kind_of().
    void reinstate() noexcept { header_.kind.store(kind_, std::memory_order_release); }

    // Relaxed: nothing is read on the strength of an invalid handle.
    void retire() noexcept { header_.kind.store(Kind::none, std::memory_order_relaxed); }
    // Follows retire(), without the control lock.
    void await_no_borrowers() const noexcept { dapple::await_no_borrowers(header_); }

protected:
    Object(Ia& ia, HandleHeader& header, Kind kind) noexcept
        : ia_(ia), header_(header), kind_(kind) {}

private:
    template <typename>
    friend class Use;

    Ia& ia_;
    HandleHeader& header_;
    Kind kind_;
    std::uint32_t users_ = 0;
};

// Places each T in its type's pool, and finds it from its handle. List it as T's first base.
template <typename T, Kind kUsualKind, DAT_RETURN_SUBTYPE kBadHandle = DAT_NO_SUBTYPE>
class Pooled : public Object {
public:
    static constexpr DAT_RETURN kInvalidHandle = failure(DAT_INVALID_HANDLE, kBadHandle);

    static void* operator new(std::size_t /*size*/) {
        return reinterpret_cast<std::byte*>(pool().allocate()) + offset();
    }
    static void operator delete(void* object) noexcept { pool().release(&header_of(object)); }

    // For a handle that has been checked.
    static T& behind(DAT_HANDLE handle) noexcept {
        return *reinterpret_cast<T*>(static_cast<std::byte*>(handle) + offset());
    }

    // Null unless the handle is a live one of that kind.
    static T* find(DAT_HANDLE handle, Kind kind = kUsualKind) noexcept {
        if (kind_of(handle) != kind) return nullptr;
        return &behind(handle);
    }

    // The same where the header is known to be readable: a registry found the call through it, or
    // the handle is one that we kept.
    static T* find_dispatched(DAT_HANDLE handle) noexcept {
        if (kind_in_header(handle) != kUsualKind) [[unlikely]] {
            return nullptr;
        }
        return &behind(handle);
    }

    static T& require(DAT_HANDLE handle, Kind kind = kUsualKind) {
        T* object = find(handle, kind);
        if (object == nullptr) throw Error(DAT_INVALID_HANDLE, kBadHandle);
        return *object;
    }

    // For a handle that must belong to the same IA as another.
    static T& require_in(const Ia& owner, DAT_HANDLE handle,
                         DAT_RETURN_SUBTYPE subtype = kBadHandle) {
        T* object = find(handle);
        if (object == nullptr || &object->ia() != &owner) throw Error(DAT_INVALID_HANDLE, subtype);
        return *object;
    }

    static T* null_or_require_in(const Ia& owner, DAT_HANDLE handle) {
        return handle == DAT_HANDLE_NULL ? nullptr : &require_in(owner, handle);
    }

private:
    friend T;
    explicit Pooled(Ia& owner, Kind kind = kUsualKind) noexcept
        : Object(owner, header_of(this), kind) {}

    static constexpr std::size_t offset() noexcept {
        return (sizeof(HandleHeader) + alignof(T) - 1) / alignof(T) * alignof(T);
    }
    static HandleHeader& header_of(void* object) noexcept {
        return *reinterpret_cast<HandleHeader*>(static_cast<std::byte*>(object) - offset());
    }
    static SlotPool& pool() {
        static_assert(alignof(T) <= SlotPool::kAlignment);
        static constinit SlotPool slots(offset() + sizeof(T));
        return slots;
    }
};

// One object's hold on another, or on none. A program cannot free an object while it is held.
template <typename T>
class Use {
public:
    Use() = default;
    explicit Use(T* object) noexcept : object_(object) {
        if (object_ != nullptr) ++object_->users_;
    }
    Use(const Use& other) noexcept : Use(other.get()) {}
    Use& operator=(Use other) noexcept {
        std::swap(object_, other.object_);
        return *this;
    }
    ~Use() {
        if (object_ != nullptr) --object_->users_;
    }

    T* get() const noexcept { return static_cast<T*>(object_); }
    T* operator->() const noexcept { return get(); }
    explicit operator bool() const noexcept { return object_ != nullptr; }
    DAT_HANDLE handle() const noexcept { return object_ != nullptr ? object_->handle() : nullptr; }

private:
    Object* object_ = nullptr;
};

}  // namespace dapple
