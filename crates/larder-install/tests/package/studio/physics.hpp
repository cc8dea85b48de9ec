// Balls that fall on a floor, in Bullet. All of Bullet's memory comes from Larder.
#pragma once

#include <btBulletDynamicsCommon.h>
#include <larder.h>

#include <optional>

// What Bullet holds, by its own hooks' count.
inline uint64_t bullet_blocks = 0, bullet_bytes = 0;

inline void hook_bullet() {
    btAlignedAllocSetCustomAligned(
        [](size_t size, int align) {
            void *block = larder_alloc_aligned(size, size_t(align));
            bullet_blocks += 1, bullet_bytes += larder_usable_size(block);
            return block;
        },
        [](void *block) {
            bullet_blocks -= 1, bullet_bytes -= larder_usable_size(block);
            larder_free(block);
        });
}

class Physics {
public:
    Physics() {
        world_.addRigidBody(&floor_);
        int number = 0;
        for (std::optional<btRigidBody> &ball : balls_) {
            ball.emplace(1.0f, nullptr, &sphere_);
            ball->translate(btVector3(float(number % 8), 0.55f, float(number / 8)));
            world_.addRigidBody(&*ball);
            ++number;
        }
    }

    void step() { world_.stepSimulation(1.0f / 60); }
    int contacts() const { return dispatcher_.getNumManifolds(); }
    float height() const { return balls_[0]->getCenterOfMassPosition().y(); }

private:
    btDefaultCollisionConfiguration configuration_;
    btCollisionDispatcher dispatcher_{&configuration_};
    btDbvtBroadphase broadphase_;
    btSequentialImpulseConstraintSolver solver_;
    btStaticPlaneShape plane_{btVector3(0, 1, 0), 0};
    btSphereShape sphere_{0.5f};
    btRigidBody floor_{0, nullptr, &plane_};
    std::optional<btRigidBody> balls_[40];
    btDiscreteDynamicsWorld world_{&dispatcher_, &broadphase_, &solver_, &configuration_};
};
