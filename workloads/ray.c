/* A recursive ray tracer in single precision: spheres, boxes, triangles and a
 * floor, with shadows, reflection and refraction. */
#include "support/workload.h"

enum { WIDTH = 16, HEIGHT = 12, MAX_BOUNCES = 4 };

#define FAR 1e9f
#define EPSILON 1e-3f

typedef struct {
    float x, y, z;
} vec;

struct ray {
    vec origin, direction;
};

struct material {
    vec colour;
    float shine, mirror, glass;
    bool checkered;
};

enum shape_kind { SPHERE, PLANE, BOX, TRIANGLE };

struct shape {
    enum shape_kind kind;
    const struct material *material;
    union {
        struct { vec centre; float radius; } sphere;
        struct { vec normal; float offset; } plane;
        struct { vec low, high; } box;
        struct { vec corner, edge1, edge2; } triangle;
    };
};

struct light {
    vec position, colour;
};

struct camera {
    vec eye, forward, right, up;
};

static const struct material tiles = {{0.8f, 0.8f, 0.7f}, 0, 0.15f, 0, true};
static const struct material clay = {{0.8f, 0.3f, 0.2f}, 0.2f, 0, 0, false};
static const struct material steel = {{0.3f, 0.3f, 0.4f}, 0.9f, 0.6f, 0, false};
static const struct material crystal = {{0.05f, 0.1f, 0.05f}, 1, 0.1f, 0.8f, false};

static struct shape scene[] = {
    {SPHERE, &steel, .sphere = {{0, 1, 0}, 1}},
    {SPHERE, &crystal, .sphere = {{1.6f, 0.7f, -1.2f}, 0.7f}},
    {SPHERE, &clay, .sphere = {{-1.2f, 0.4f, -1.6f}, 0.4f}},
    {BOX, &clay, .box = {{-2.8f, 0, -0.2f}, {-1.6f, 1.4f, 1}}},
    {TRIANGLE, &steel, .triangle = {{1, 0, 2}, {2, 0, -1}, {1, 2.5f, -0.5f}}},
    {PLANE, &tiles, .plane = {{0, 1, 0}, 0}},
};

static const struct light lights[] = {
    {{5, 7, -4}, {0.8f, 0.75f, 0.7f}},
    {{-6, 4, -2}, {0.2f, 0.25f, 0.35f}},
};

static u32 rays_cast;

static vec add(vec a, vec b) { return (vec){a.x + b.x, a.y + b.y, a.z + b.z}; }
static vec subtract(vec a, vec b) { return (vec){a.x - b.x, a.y - b.y, a.z - b.z}; }
static vec scale(vec a, float k) { return (vec){a.x * k, a.y * k, a.z * k}; }
static vec tint(vec a, vec b) { return (vec){a.x * b.x, a.y * b.y, a.z * b.z}; }
static float dot(vec a, vec b) { return a.x * b.x + a.y * b.y + a.z * b.z; }

static vec cross(vec a, vec b)
{
    return (vec){a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

static vec normalize(vec a)
{
    return scale(a, 1 / __builtin_sqrtf(dot(a, a)));
}

static vec reflect(vec direction, vec normal)
{
    return subtract(direction, scale(normal, 2 * dot(direction, normal)));
}

/* Narrows [near, far] to the part of the ray between two parallel faces. */
static bool clip(float origin, float direction, float low, float high, float *near, float *far)
{
    if (__builtin_fabsf(direction) < 1e-8f)
        return origin >= low && origin <= high;
    float enter = ((direction > 0 ? low : high) - origin) / direction;
    float leave = ((direction > 0 ? high : low) - origin) / direction;
    if (enter > *near)
        *near = enter;
    if (leave < *far)
        *far = leave;
    return *near <= *far;
}

/* Returns the distance along the ray; anything below EPSILON is a miss. */
static float intersect(const struct shape *shape, const struct ray *ray)
{
    vec origin = ray->origin, direction = ray->direction;
    switch (shape->kind) {
    case SPHERE: {
        vec to_centre = subtract(shape->sphere.centre, origin);
        float along = dot(to_centre, direction), radius = shape->sphere.radius;
        float inside = along * along - dot(to_centre, to_centre) + radius * radius;
        if (inside < 0)
            return 0;
        float half_chord = __builtin_sqrtf(inside);
        return along - half_chord > EPSILON ? along - half_chord : along + half_chord;
    }
    case PLANE: {
        float slope = dot(shape->plane.normal, direction);
        return slope > -1e-4f ? 0 : (shape->plane.offset - dot(shape->plane.normal, origin)) / slope;
    }
    case BOX: {
        vec low = shape->box.low, high = shape->box.high;
        float near = 0, far = FAR;
        bool hit = clip(origin.x, direction.x, low.x, high.x, &near, &far) &&
                   clip(origin.y, direction.y, low.y, high.y, &near, &far) &&
                   clip(origin.z, direction.z, low.z, high.z, &near, &far);
        return hit ? near : 0;
    }
    case TRIANGLE: {
        vec p = cross(direction, shape->triangle.edge2);
        float determinant = dot(shape->triangle.edge1, p);
        if (__builtin_fabsf(determinant) < 1e-6f)
            return 0;
        vec offset = subtract(origin, shape->triangle.corner);
        float inverse = 1 / determinant, u = dot(offset, p) * inverse;
        if (u < 0 || u > 1)
            return 0;
        vec q = cross(offset, shape->triangle.edge1);
        float v = dot(direction, q) * inverse;
        return v < 0 || u + v > 1 ? 0 : dot(shape->triangle.edge2, q) * inverse;
    }
    }
    fail("unknown shape");
}

static vec normal_at(const struct shape *shape, vec point)
{
    switch (shape->kind) {
    case SPHERE: return normalize(subtract(point, shape->sphere.centre));
    case PLANE: return shape->plane.normal;
    case TRIANGLE: return normalize(cross(shape->triangle.edge1, shape->triangle.edge2));
    default:
        if (point.y > shape->box.high.y - EPSILON)
            return (vec){0, 1, 0};
        if (point.x < shape->box.low.x + EPSILON || point.x > shape->box.high.x - EPSILON)
            return (vec){1, 0, 0};
        return (vec){0, 0, 1};
    }
}

static const struct shape *nearest(const struct ray *ray, float *distance, bool any)
{
    const struct shape *found = NULL;
    rays_cast++;
    for (const struct shape *shape = scene; shape < scene + COUNT(scene); shape++) {
        float t = intersect(shape, ray);
        if (t > EPSILON && t < *distance) {
            *distance = t;
            found = shape;
            if (any)
                break;
        }
    }
    return found;
}

static vec illuminate(const struct material *material, vec point, vec normal, vec view)
{
    vec colour = material->colour;
    if (material->checkered && ((int)(point.x + 1000) + (int)(point.z + 1000)) % 2)
        colour = scale(colour, 0.25f);
    vec total = scale(colour, 0.1f);
    for (const struct light *light = lights; light < lights + COUNT(lights); light++) {
        vec to_light = subtract(light->position, point);
        float distance = __builtin_sqrtf(dot(to_light, to_light));
        struct ray shadow = {point, scale(to_light, 1 / distance)};
        float facing = dot(normal, shadow.direction);
        if (facing <= 0 || nearest(&shadow, &distance, true))
            continue;
        total = add(total, scale(tint(colour, light->colour), facing));
        float glint = dot(reflect(view, normal), shadow.direction);
        if (glint > 0.5f && material->shine > 0) {
            for (int i = 0; i < 5; i++)
                glint *= glint;
            total = add(total, scale(light->colour, glint * material->shine));
        }
    }
    return total;
}

static vec trace(const struct ray *ray, int bounces)
{
    float distance = 100;
    const struct shape *shape = nearest(ray, &distance, false);
    if (!shape)
        return add((vec){0.5f, 0.6f, 0.8f}, scale((vec){-0.3f, -0.2f, 0.1f}, ray->direction.y));

    const struct material *material = shape->material;
    vec point = add(ray->origin, scale(ray->direction, distance)), normal = normal_at(shape, point);
    bool leaving = dot(normal, ray->direction) > 0;
    if (leaving)
        normal = scale(normal, -1);
    vec colour = illuminate(material, point, normal, ray->direction);
    if (bounces == 0)
        return colour;

    float mirror = material->mirror;
    if (material->glass > 0) {
        float ratio = leaving ? 1.5f : 1 / 1.5f, cosine = -dot(normal, ray->direction);
        float rest = 1 - ratio * ratio * (1 - cosine * cosine);
        if (rest < 0) {
            mirror += material->glass;
        } else {
            float push = ratio * cosine - __builtin_sqrtf(rest);
            vec bent = add(scale(ray->direction, ratio), scale(normal, push));
            colour = add(colour, scale(trace(&(struct ray){point, bent}, bounces - 1), material->glass));
        }
    }
    if (mirror > 0) {
        struct ray bounce = {point, reflect(ray->direction, normal)};
        colour = add(colour, scale(trace(&bounce, bounces - 1), mirror));
    }
    return colour;
}

static u32 develop(float light)
{
    require(light >= 0 && light < 100, "impossible brightness");
    return (u32)(255 * __builtin_sqrtf(light / (1 + light)));
}

static struct camera look_at(vec eye, vec target)
{
    vec forward = normalize(subtract(target, eye)), right = normalize(cross((vec){0, 1, 0}, forward));
    return (struct camera){eye, forward, right, cross(forward, right)};
}

static u32 render(u32 sum, const struct camera *camera)
{
    for (int y = 0; y < HEIGHT; y++) {
        for (int x = 0; x < WIDTH; x++) {
            float across = ((float)x + (float)random_unit() - WIDTH / 2) / WIDTH;
            float upward = (HEIGHT / 2 - (float)y - (float)random_unit()) / WIDTH;
            vec aim = add(camera->forward, add(scale(camera->right, across), scale(camera->up, upward)));
            vec colour = trace(&(struct ray){camera->eye, normalize(aim)}, MAX_BOUNCES);
            sum = mix(sum, develop(colour.x) << 16 | develop(colour.y) << 8 | develop(colour.z));
        }
    }
    return sum;
}

static u32 run(u32 size)
{
    vec heading = {0, 0, -1};
    u32 sum = 0;
    for (u32 round = 0; round < size; round++) {
        struct camera camera = look_at(add(scale(heading, 6), (vec){0, 2.5f, 0}), (vec){0, 0.7f, 0});
        scene[2].sphere.centre.y = 0.4f + (float)random_unit();
        sum = render(sum, &camera);
        heading = normalize(add(heading, scale(camera.right, 0.8f)));
    }
    return mix(sum, rays_cast);
}

WORKLOAD(ray, Float, 6, 7500, "recursive ray tracer in single precision");
